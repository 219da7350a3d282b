observe_deps = [spdlog, sql_dep]
observe_dep = declare_dependency(
  link_with: library('observe', 'recorder.cpp', dependencies: observe_deps),
  dependencies: observe_deps)
