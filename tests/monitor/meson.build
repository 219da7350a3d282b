suites += {'monitor': {
  'sources': files('server_check_test.cpp'),
  'dependencies': [monitor_dep],
}}
