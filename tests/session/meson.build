if not is_variable('sql_dep')
  subdir_done()
endif
suites += {'session': {
  'sources': files('model.cpp', 'scenarios_test.cpp', 'simulation_test.cpp'),
  'dependencies': [session_dep],
}}
