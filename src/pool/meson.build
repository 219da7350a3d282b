pool_dep = declare_dependency(
  link_with: library('pool',
    'changed_settings.cpp', 'client_keys.cpp', 'lease.cpp', 'logins.cpp', 'pins.cpp', 'quota.cpp',
    'mysql/exchanges.cpp', 'mysql/internal_commands.cpp', 'mysql/login.cpp', 'mysql/settings.cpp',
    'mysql/user_variables.cpp',
    'postgres/exchanges.cpp', 'postgres/held_objects.cpp', 'postgres/settings.cpp',
    dependencies: policy_dep),
  dependencies: policy_dep)
