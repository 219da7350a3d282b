config_dep = declare_dependency(
  link_with: library('config', 'address.cpp', 'backend_options.cpp',
    'cgroup.cpp', 'command.cpp', 'files.cpp', 'flags.cpp', 'options.cpp', 'rotation.cpp',
    'url.cpp', 'user_list.cpp', 'users.cpp',
    # It runs once, and CLI11 is slow to optimise.
    override_options: lightly_optimised,
    dependencies: [protocol_dep, rules_dep, dependency('CLI11'),
                   dependency('boost', modules: ['url'], include_type: 'system')]),
  dependencies: [protocol_dep, rules_dep, spdlog])
