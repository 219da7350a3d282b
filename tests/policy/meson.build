suites += {'policy': {
  'sources': files('commits_test.cpp', 'expiry_test.cpp', 'fleet_test.cpp', 'local_test.cpp',
    'named_settings_test.cpp', 'plans_test.cpp', 'proofs_test.cpp', 'recent_statements_test.cpp', 'transactions_test.cpp',
    'verify_test.cpp'),
  'dependencies': [model_dep],
}}
