suites += {'sql': {
  'sources': files('parser_test.cpp', 'scan_test.cpp'),
  'dependencies': [sql_dep],
}}
executable('describe', 'describe.cpp', dependencies: sql_dep, build_by_default: false)
