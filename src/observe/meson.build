observe_deps = [rules_dep, spdlog, sql_dep]
observe_dep = declare_dependency(
  link_with: library('observe', 'advice.cpp', 'counts.cpp', 'loops.cpp', 'recorder.cpp', dependencies: observe_deps),
  dependencies: observe_deps)
