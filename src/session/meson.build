session_deps = [cache_dep, observe_dep, openssl, protocol_dep, rules_dep, sql_dep]
session_dep = declare_dependency(
  link_with: library('session',
    'counting.cpp', 'fill.cpp', 'lookup.cpp', 'outbox.cpp', 'planner.cpp', 'policy.cpp', 'probe.cpp', 'session.cpp', 'state.cpp',
    'transaction.cpp', 'waiters.cpp', 'writes.cpp',
    'mysql/replies.cpp', 'mysql/session.cpp', 'mysql/statements.cpp',
    'postgres/replies.cpp', 'postgres/requests.cpp', 'postgres/runs.cpp', 'postgres/session.cpp',
    'postgres/statements.cpp',
    dependencies: session_deps),
  dependencies: session_deps)
