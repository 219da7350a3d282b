asio = declare_dependency(compile_args: '-DBOOST_ASIO_SEPARATE_COMPILATION', dependencies: [boost, openssl, threads])
net_deps = [asio, config_dep, session_dep, tls_dep]
net_dep = declare_dependency(
  link_with: library('net', 'asio.cpp', 'connection.cpp', 'dial.cpp', 'listener.cpp', 'worker.cpp',
    dependencies: net_deps),
  dependencies: net_deps)
