protocol_dep = declare_dependency(
  link_with: library('protocol',
    'crypto.cpp', 'result_rows.cpp',
    'mysql/answers.cpp', 'mysql/client_login.cpp',
    'mysql/commands.cpp', 'mysql/handshake.cpp', 'mysql/packets.cpp', 'mysql/reply.cpp',
    'mysql/salted_hash.cpp',
    'mysql/server_login.cpp', 'mysql/session_tracking.cpp',
    'postgres/answers.cpp', 'postgres/messages.cpp', 'postgres/saslprep.cpp', 'postgres/scram.cpp',
    cpp_args: statement_path, include_directories: includes,
    dependencies: [boost, dependency('icu-uc', include_type: 'system'), openssl, xxhash]),
  include_directories: includes)
