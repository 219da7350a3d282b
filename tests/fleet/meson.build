suites += {'fleet': {'sources': files('leases_test.cpp', 'ledger_test.cpp'), 'dependencies': [fleet_dep]}}
