suites += {'admin': {'sources': files('console_test.cpp'), 'dependencies': [admin_dep, sqlite]}}
