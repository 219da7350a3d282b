protocol_dep = declare_dependency(
  link_with: library('protocol',
    'mysql/commands.cpp', 'mysql/handshake.cpp', 'mysql/packets.cpp', 'mysql/reply.cpp', 'postgres/messages.cpp',
    include_directories: includes),
  include_directories: includes)
