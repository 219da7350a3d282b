# The parsers are named as files, since their libraries would bring in every socket.
console = []
foreach name : ['channel', 'console', 'database', 'dialect', 'registry', 'mysql_wire', 'postgres_wire', 'rule_manager',
    'rules_table', 'schema_commands', 'psql_catalog', 'proxy_view', 'values', 'words']
  console += files('../../src/admin' / name + '.cpp')
endforeach
targets = {
  'console': console,
  'feeds': files('../../src/changes/marks.cpp', '../../src/changes/mysql/events.cpp',
    '../../src/changes/mysql/rows.cpp', '../../src/changes/postgres/messages.cpp'),
  'mysql_wire': files('wire.cpp'),
  'postgres_wire': files('wire.cpp'),
  'sql': [],
  'stored': files('../../src/fleet/formats.cpp', '../../src/refresh/payload.cpp'),
}
foreach name, sources : targets
  if get_option('fuzz')
    executable(name, name + '.cpp', sources, dependencies: [monitor_dep, session_dep, sqlite, tls_dep],
      link_args: '-fsanitize=fuzzer')
  else
    # For the linter.
    static_library('fuzz_' + name, name + '.cpp', name == 'mysql_wire' ? sources : [], dependencies: session_dep,
      build_by_default: false)
  endif
endforeach
