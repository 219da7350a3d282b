suites += {'catalog': {
  'sources': files('diff_test.cpp', 'keeper_test.cpp', 'publisher_test.cpp', 'texts_test.cpp'),
  'dependencies': [catalog_dep],
}}
