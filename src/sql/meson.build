sql_dep = declare_dependency(
  link_with: library('sql',
    # From text to tokens.
    'digest.cpp', 'hints.cpp', 'lexer.cpp', 'list_items.cpp', 'literals.cpp', 'scan.cpp', 'tokens.cpp', 'words.cpp',
    # From tokens to a tree.
    'commands.cpp', 'cursor.cpp', 'definitions.cpp', 'expressions.cpp', 'functions.cpp', 'parser.cpp', 'plpgsql.cpp',
    'primaries.cpp', 'queries.cpp', 'settings.cpp', 'sources.cpp', 'stored_programs.cpp', 'table_definitions.cpp',
    'transactions.cpp', 'types.cpp', 'writes.cpp',
    dependencies: [protocol_dep, xxhash]),
  dependencies: [protocol_dep, xxhash])
