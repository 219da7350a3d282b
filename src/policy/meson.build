policy_deps = [analysis_dep, cache_dep, config_dep, openssl, protocol_dep, rules_dep, stats_dep]
policy_dep = declare_dependency(
  link_with: library('policy',
    # What all sessions share.
    'carried_commits.cpp', 'old_value_demand.cpp', 'mismatch_judge.cpp', 'planner.cpp', 'premise_watch.cpp',
    'proxysql_matches.cpp', 'recent_statements.cpp', 'server_writes.cpp', 'stop_cause.cpp', 'waiters.cpp',
    # What is known of one session.
    'attempt.cpp', 'client_state.cpp', 'commit_tracker.cpp', 'mysql_transaction.cpp', 'postgres_transaction.cpp',
    'deferred.cpp', 'named_settings.cpp', 'privileges.cpp', 'probe.cpp', 'probe_queries.cpp', 'server_connection.cpp',
    'state.cpp', 'state_tracker.cpp', 'transaction.cpp',
    # What becomes of a statement.
    'bypass.cpp', 'entries.cpp', 'fill.cpp', 'local_answers.cpp', 'lookup.cpp', 'policy.cpp', 'proofs.cpp',
    'questions.cpp', 'session_planner.cpp', 'setting_change.cpp', 'stale_entries.cpp', 'statement_counter.cpp',
    'visibility.cpp', 'write_path.cpp',
    # Why it missed, and whether its entry was right.
    'comparison.cpp', 'miss_cause.cpp', 'verification.cpp',
    cpp_args: statement_path, dependencies: policy_deps),
  dependencies: policy_deps)
