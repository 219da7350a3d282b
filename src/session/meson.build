session_dep = declare_dependency(
  link_with: library('session',
    'checked_login.cpp', 'context.cpp', 'conversation.cpp', 'lent_identity.cpp', 'outbox.cpp', 'refresh_messages.cpp',
    'session.cpp',
    'mysql/carried_state.cpp', 'mysql/channel.cpp', 'mysql/checked_login.cpp', 'mysql/conversation.cpp',
    'mysql/dedicated_server.cpp', 'mysql/diagnostics.cpp', 'mysql/handshake.cpp', 'mysql/password_evidence.cpp',
    'mysql/pooled_server.cpp', 'mysql/pooled_statements.cpp', 'mysql/relayed_login.cpp', 'mysql/replies.cpp',
    'mysql/requests.cpp', 'mysql/server.cpp',
    'postgres/authentication_relay.cpp', 'postgres/checked_login.cpp', 'postgres/commit_ids.cpp',
    'postgres/conversation.cpp', 'postgres/dedicated_server.cpp', 'postgres/pipeline.cpp', 'postgres/pooled_server.cpp',
    'postgres/relayed_login.cpp', 'postgres/replies.cpp', 'postgres/requests.cpp', 'postgres/run.cpp',
    'postgres/startup.cpp', 'postgres/state.cpp', 'postgres/statements.cpp',
    dependencies: pool_dep),
  dependencies: pool_dep)
