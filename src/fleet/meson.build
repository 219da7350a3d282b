fleet_dep = declare_dependency(
  link_with: library('fleet', 'formats.cpp', 'hub.cpp', 'leases.cpp', 'ledger.cpp', 'log.cpp', 'member.cpp',
    dependencies: redis_dep),
  dependencies: redis_dep)
