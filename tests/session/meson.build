suites += {'session': {
  'sources': files('model.cpp', 'scenarios_test.cpp', 'simulation_test.cpp'),
  'dependencies': [session_dep],
}}
