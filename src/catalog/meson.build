catalog_deps = [cache_dep, config_dep, threads]
catalog_dep = declare_dependency(
  link_with: library('catalog',
    'activity.cpp', 'diff.cpp', 'inspect.cpp', 'problem_log.cpp', 'row_counts.cpp', 'socket_wait.cpp', 'verifiers.cpp',
    'mysql/bodies.cpp', 'mysql/change_detector.cpp', 'mysql/connection.cpp', 'mysql/defaults.cpp', 'mysql/grants.cpp',
    'mysql/loader.cpp', 'mysql/objects.cpp', 'mysql/server_code.cpp', 'mysql/tls_first.cpp',
    'postgres/connection.cpp', 'postgres/connection_slots.cpp', 'postgres/loader.cpp', 'postgres/objects.cpp',
    'postgres/shared_objects.cpp', 'postgres/survey.cpp',
    include_directories: includes,
    dependencies: catalog_deps + [libpq, mysqlclient, openssl, spdlog]),
  include_directories: includes, dependencies: catalog_deps)
