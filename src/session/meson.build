session_deps = [cache_dep, config_dep, observe_dep, openssl, protocol_dep, rules_dep, sql_dep]
session_dep = declare_dependency(
  link_with: library('session',
    'background.cpp', 'carried_commits.cpp', 'counting.cpp', 'expiry.cpp', 'fill.cpp', 'lending.cpp',
    'lent_identity.cpp', 'loan.cpp', 'logins.cpp', 'lookup.cpp', 'outbox.cpp', 'planner.cpp', 'policy.cpp', 'probe.cpp',
    'server_writes.cpp', 'session.cpp', 'state.cpp', 'stop_cause.cpp', 'transaction.cpp', 'waiters.cpp', 'writes.cpp',
    'mysql/errands.cpp', 'mysql/login.cpp', 'mysql/own_login.cpp', 'mysql/password_evidence.cpp', 'mysql/pooled.cpp',
    'mysql/settings.cpp', 'mysql/replies.cpp', 'mysql/session.cpp', 'mysql/statements.cpp',
    'postgres/errands.cpp', 'postgres/login.cpp', 'postgres/pooled.cpp', 'postgres/relayed_login.cpp',
    'postgres/settings.cpp',
    'postgres/replies.cpp', 'postgres/requests.cpp', 'postgres/runs.cpp', 'postgres/session.cpp',
    'postgres/statements.cpp',
    dependencies: session_deps),
  dependencies: session_deps)
