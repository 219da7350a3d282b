rules_dep = declare_dependency(
  link_with: library('rules',
    'document.cpp', 'fields.cpp', 'merge.cpp', 'mistake.cpp', 'quantity.cpp', 'rewrite.cpp',
    'rule_file.cpp', 'rule_set.cpp',
    include_directories: includes, dependencies: [re2, toml]),
  include_directories: includes, dependencies: threads)
