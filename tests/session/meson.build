suites += {
  'session': {'sources': files('logins_test.cpp', 'races_test.cpp'), 'dependencies': [model_dep]},
  # The slow ones are programs of their own, so that they run side by side.
  'postgres_scripts': {'sources': files('postgres_scripts_test.cpp', 'script.cpp'), 'dependencies': [model_dep]},
  'mysql_scripts': {'sources': files('mysql_scripts_test.cpp', 'script.cpp'), 'dependencies': [model_dep]},
  'simulation': {'sources': files('simulation_test.cpp'), 'dependencies': [model_dep]},
}
