monitor_deps = [catalog_dep, policy_dep]
monitor_dep = declare_dependency(
  link_with: library('monitor',
    # The catalog's polls.
    'catalog_manager.cpp', 'database_poller.cpp', 'publisher.cpp',
    # The server, and who else uses it.
    'database_directory.cpp', 'instances.cpp', 'orphan_write_monitor.cpp', 'presence.cpp', 'running_writes.cpp',
    'server_check.cpp', 'server_monitor.cpp', 'topology.cpp',
    override_options: lightly_optimised, dependencies: monitor_deps),
  dependencies: monitor_deps)
