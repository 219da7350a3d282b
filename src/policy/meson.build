policy_deps = [cache_dep, config_dep, openssl, protocol_dep, rules_dep, sql_dep, stats_dep]
policy_dep = declare_dependency(
  link_with: library('policy',
    # What all sessions share.
    'carried_commits.cpp', 'planner.cpp', 'server_writes.cpp', 'stop_cause.cpp', 'waiters.cpp',
    # What is known of one session.
    'attempt.cpp', 'client_state.cpp', 'commit_tracker.cpp', 'mysql_transaction.cpp', 'postgres_transaction.cpp',
    'privileges.cpp', 'probe.cpp', 'state.cpp', 'transaction.cpp',
    # What becomes of a statement.
    'bypass.cpp', 'entries.cpp', 'fill.cpp', 'lookup.cpp', 'policy.cpp', 'proofs.cpp', 'session_planner.cpp',
    'stale_entries.cpp', 'statement_counter.cpp', 'write_path.cpp',
    dependencies: policy_deps),
  dependencies: policy_deps)
