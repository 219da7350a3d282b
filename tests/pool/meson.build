suites += {'pool': {'sources': files('pool_test.cpp'), 'dependencies': [model_dep]}}
