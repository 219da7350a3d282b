pool_dep = declare_dependency(
  link_with: library('pool',
    'changed_settings.cpp', 'client_keys.cpp', 'lease.cpp', 'pin.cpp',
    'mysql/exchanges.cpp', 'mysql/internal_commands.cpp', 'mysql/settings.cpp',
    'postgres/exchanges.cpp', 'postgres/settings.cpp',
    dependencies: policy_dep),
  dependencies: policy_dep)
