asio = declare_dependency(compile_args: '-DBOOST_ASIO_SEPARATE_COMPILATION', dependencies: [boost, openssl, threads])
net_deps = [asio, catalog_dep, config_dep, session_dep, tls_dep]
net_dep = declare_dependency(
  link_with: library('net',
    'asio.cpp', 'borrower.cpp', 'connection.cpp', 'dial.cpp', 'gate.cpp', 'hosts.cpp', 'listener.cpp', 'pool.cpp',
    'server_link.cpp', 'stream.cpp', 'worker.cpp',
    dependencies: net_deps),
  dependencies: net_deps)
