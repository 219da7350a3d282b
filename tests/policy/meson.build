suites += {'policy': {
  'sources': files('expiry_test.cpp', 'fleet_test.cpp', 'proofs_test.cpp', 'transactions_test.cpp'),
  'dependencies': [model_dep],
}}
