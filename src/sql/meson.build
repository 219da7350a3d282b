sql_dep = declare_dependency(
  link_with: library('sql',
    # From text to tokens.
    'digest.cpp', 'lexer.cpp', 'literals.cpp', 'scan.cpp', 'tokens.cpp', 'usage.cpp', 'words.cpp',
    # Each kind of statement.
    'commands.cpp', 'definitions.cpp', 'settings.cpp', 'statements.cpp', 'transactions.cpp',
    # What a statement reaches through the catalog.
    'builtins.cpp', 'calls.cpp', 'names.cpp', 'reads.cpp', 'times.cpp', 'triggers.cpp', 'writes.cpp',
    # Row grain.
    'conditions.cpp', 'key_values.cpp', 'row_proofs.cpp', 'row_tags.cpp',
    'filters.cpp', 'findings.cpp', 'fingerprint.cpp', 'found_rows.cpp', 'hints.cpp', 'plan.cpp', 'reason.cpp',
    dependencies: cache_dep),
  dependencies: cache_dep)
