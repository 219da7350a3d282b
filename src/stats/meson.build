stats_deps = [rules_dep, spdlog, analysis_dep]
stats_dep = declare_dependency(
  link_with: library('stats', 'advice.cpp', 'counts.cpp', 'loops.cpp', 'recorder.cpp', dependencies: stats_deps),
  dependencies: stats_deps)
