suites += {'rules': {
  'sources': files('editing_test.cpp', 'fields_test.cpp', 'quantity_test.cpp', 'rule_file_test.cpp',
    'rule_set_test.cpp'),
  'dependencies': [rules_dep,
    declare_dependency(compile_args: '-DRULE_EXAMPLES="@0@"'.format(meson.project_source_root() / 'rules/examples'))],
}}
