suites += {'analysis': {
  'sources': files('hidden_code_test.cpp', 'plan_test.cpp', 'precision_test.cpp', 'row_tags_test.cpp',
    'session_statement_test.cpp'),
  'dependencies': [analysis_dep],
}}
