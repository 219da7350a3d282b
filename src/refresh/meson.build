refresh_dep = declare_dependency(
  link_with: library('refresh', 'memory_queue.cpp', 'payload.cpp', 'redis_queue.cpp', 'scheduler.cpp',
    dependencies: fleet_dep),
  dependencies: fleet_dep)
