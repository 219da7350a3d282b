app_deps = [admin_dep, catalog_dep, fleet_dep, net_dep, web_dep]
app_dep = declare_dependency(
  link_with: library('app', 'admin_services.cpp', 'check_logins.cpp', 'log.cpp', 'rule_sharing.cpp', 'serve.cpp', 'status_log.cpp',
    'upstream.cpp',
    override_options: lightly_optimised, dependencies: app_deps),
  dependencies: app_deps)
