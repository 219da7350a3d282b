cache_dep = declare_dependency(
  link_with: library('cache', 'entry.cpp', 'flights.cpp', 'store.cpp', dependencies: invalidation_dep),
  dependencies: invalidation_dep)
