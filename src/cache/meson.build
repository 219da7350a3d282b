cache_deps = [boost, threads, xxhash]
cache_dep = declare_dependency(
  link_with: library('cache', 'entry.cpp', 'flights.cpp', 'store.cpp', 'tags.cpp', 'versions.cpp',
    include_directories: includes, dependencies: cache_deps),
  include_directories: includes, dependencies: cache_deps)
