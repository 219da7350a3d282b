suites += {'sql': {
  'sources': files('plan_test.cpp', 'row_tags_test.cpp', 'scan_test.cpp'),
  'dependencies': [sql_dep],
}}
executable('list_tables', 'list_tables.cpp', dependencies: sql_dep, build_by_default: false)
