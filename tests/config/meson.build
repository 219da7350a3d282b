suites += {'config': {'sources': files('address_test.cpp', 'command_test.cpp', 'users_test.cpp'),
  'dependencies': [config_dep]}}
