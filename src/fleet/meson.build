fleet_dep = declare_dependency(
  link_with: library('fleet',
    # Redis.
    'client.cpp', 'link.cpp', 'subscriber.cpp',
    # What is kept there.
    'formats.cpp', 'ledger.cpp', 'log.cpp', 'member.cpp',
    'hub.cpp',
    dependencies: [net_dep, dependency('hiredis', include_type: 'system')]),
  dependencies: net_dep)
