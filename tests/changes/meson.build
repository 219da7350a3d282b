suites += {'changes': {
  'sources': files('commit_filter_test.cpp', 'marks_test.cpp'),
  'dependencies': [changes_dep],
}}
