suites += {'monitor': {
  'sources': files('catalog_manager_test.cpp', 'database_directory_test.cpp', 'publisher_test.cpp',
    'running_writes_test.cpp', 'server_check_test.cpp'),
  'dependencies': [monitor_dep],
}}
