suites += {'protocol': {'sources': files('mysql_test.cpp', 'postgres_test.cpp', 'result_rows_test.cpp',
    'server_login_test.cpp'),
  'dependencies': [protocol_dep]}}
