suites += {'sql': {
  'sources': files('digest_test.cpp', 'parser_test.cpp', 'scan_test.cpp'),
  'dependencies': [sql_dep],
}}
executable('describe', 'describe.cpp', dependencies: sql_dep, build_by_default: false)
