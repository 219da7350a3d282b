suites += {'refresh': {'sources': files('queue_test.cpp'), 'dependencies': [refresh_dep]}}
