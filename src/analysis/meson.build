analysis_deps = [cache_dep, protocol_dep, rules_dep, sql_dep,
  dependency('boost', modules: ['json'], include_type: 'system')]
analysis_dep = declare_dependency(
  link_with: library('analysis',
    # Each kind of statement, and its parts.
    'calls.cpp', 'commands.cpp', 'definitions.cpp', 'expressions.cpp', 'queries.cpp', 'scope.cpp', 'settings.cpp',
    'statements.cpp', 'table_definitions.cpp', 'transactions.cpp', 'value_classes.cpp',
    # What a statement reaches through the catalog.
    'builtins.cpp', 'extensions.cpp', 'names.cpp', 'reach.cpp', 'reads.cpp', 'routines.cpp', 'temporaries.cpp',
    'triggers.cpp', 'types.cpp', 'writes.cpp',
    # Which rows and columns it reads and writes.
    'conditions.cpp', 'fields.cpp', 'given_values.cpp', 'key_values.cpp', 'old_values.cpp', 'query_block.cpp',
    'questions.cpp', 'read_graph.cpp', 'read_proofs.cpp', 'row_by_row.cpp', 'row_counts.cpp', 'row_proofs.cpp',
    'row_tags.cpp', 'shown_keys.cpp', 'table_keys.cpp', 'written_rows.cpp',
    # The plan as a whole.
    'filters.cpp', 'findings.cpp', 'fingerprint.cpp', 'found_rows.cpp', 'plan.cpp', 'reason.cpp',
    'row_order.cpp', 'session_statement.cpp',
    # A plan in words.
    'diagnosis.cpp', 'evictions.cpp',
    dependencies: analysis_deps),
  dependencies: analysis_deps)
