suites += {'catalog': {
  'sources': files('diff_test.cpp', 'texts_test.cpp'),
  'dependencies': [catalog_dep],
}}
