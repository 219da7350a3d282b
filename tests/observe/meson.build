suites += {'observe': {'sources': files('recorder_test.cpp'), 'dependencies': [observe_dep]}}
