tls_dep = declare_dependency(
  link_with: library('tls', 'channel.cpp', 'context.cpp', dependencies: [config_dep, openssl]),
  dependencies: config_dep)
