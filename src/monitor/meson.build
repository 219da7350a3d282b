monitor_deps = [catalog_dep, session_dep]
monitor_dep = declare_dependency(
  link_with: library('monitor', 'instances.cpp', 'presence.cpp', 'server_check.cpp', 'server_monitor.cpp',
    override_options: lightly_optimised, dependencies: monitor_deps),
  dependencies: monitor_deps)
