invalidation_deps = [boost, threads, xxhash]
invalidation_dep = declare_dependency(
  link_with: library('invalidation', 'row_change.cpp', 'tags.cpp', 'versions.cpp', 'write_set.cpp',
    include_directories: includes, dependencies: invalidation_deps),
  include_directories: includes, dependencies: invalidation_deps)
