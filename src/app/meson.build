app_deps = [catalog_dep, net_dep]
app_dep = declare_dependency(
  link_with: library('app', 'serve.cpp', dependencies: app_deps),
  dependencies: app_deps)
