suites += {'fleet': {'sources': files('ledger_test.cpp'), 'dependencies': [fleet_dep]}}
