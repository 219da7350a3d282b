config_dep = declare_dependency(
  link_with: library('config', 'address.cpp', 'command.cpp', 'files.cpp', 'flags.cpp', 'options.cpp', 'url.cpp',
    # It runs once, and CLI11 is slow to optimise.
    override_options: ['optimization=1'],
    dependencies: [rules_dep, dependency('CLI11'), dependency('boost', modules: ['url'], include_type: 'system')]),
  dependencies: rules_dep)
