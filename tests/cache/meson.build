suites += {'cache': {'sources': files('flights_test.cpp', 'store_test.cpp'), 'dependencies': [cache_dep]}}
