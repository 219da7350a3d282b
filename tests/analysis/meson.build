suites += {'analysis': {
  'sources': files('found_rows_test.cpp', 'hidden_code_test.cpp', 'plan_test.cpp', 'precision_test.cpp',
    'reason_test.cpp', 'row_tags_test.cpp', 'session_statement_test.cpp'),
  'dependencies': [analysis_dep, declare_dependency(
    compile_args: '-DREASONS_PAGE="@0@"'.format(meson.project_source_root() / 'docs/bypass-reasons.md'))],
}}
