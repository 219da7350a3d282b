suites += {'pool': {'sources': files('pins_test.cpp', 'pool_test.cpp', 'quota_test.cpp'), 'dependencies': [model_dep]}}
