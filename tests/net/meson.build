suites += {'net': {'sources': files('driver_test.cpp'), 'dependencies': [net_dep]}}
