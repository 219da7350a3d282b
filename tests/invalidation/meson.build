suites += {'invalidation': {'sources': files('write_set_test.cpp'), 'dependencies': [invalidation_dep]}}
