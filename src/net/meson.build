asio = declare_dependency(compile_args: '-DBOOST_ASIO_SEPARATE_COMPILATION', dependencies: [boost, openssl, threads])
net_deps = [asio, monitor_dep, session_dep, tls_dep]
net_dep = declare_dependency(
  link_with: library('net',
    # Opening connections.
    'asio.cpp', 'dial.cpp', 'connect_limiter.cpp', 'hosts.cpp', 'listener.cpp', 'own_host.cpp', 'trial_login.cpp',
    # Moving bytes.
    'driver.cpp', 'epoll_driver.cpp', 'loop.cpp', 'ring_driver.cpp', 'stream.cpp',
    # Sessions and their servers.
    'checkout.cpp', 'connection.cpp', 'server_link.cpp', 'worker.cpp',
    cpp_args: statement_path + (get_option('b_sanitize') == 'thread' ? ['-DCISTERN_THREAD_SANITIZER'] : []),
    dependencies: net_deps + [dependency('liburing', version: '>=2.3', include_type: 'system')]),
  dependencies: net_deps)
