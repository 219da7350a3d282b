suites += {'stats': {'sources': files('recorder_test.cpp'), 'dependencies': [stats_dep]}}
