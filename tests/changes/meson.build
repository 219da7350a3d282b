suites += {'changes': {
  'sources': files('commit_filter_test.cpp'),
  'dependencies': [changes_dep],
}}
