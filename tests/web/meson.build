suites += {'web': {'sources': files('logins_test.cpp'), 'dependencies': [web_dep, sqlite]}}
