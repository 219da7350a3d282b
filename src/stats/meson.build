stats_deps = [rules_dep, spdlog, analysis_dep]
stats_dep = declare_dependency(
  link_with: library('stats', 'advice.cpp', 'counts.cpp', 'loops.cpp', 'loss_advice.cpp', 'mismatches.cpp',
    'misses.cpp', 'recorder.cpp', 'rule_advice.cpp', 'traffic_advice.cpp',
    dependencies: stats_deps),
  dependencies: stats_deps)
