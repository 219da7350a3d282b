if not is_variable('sql_dep')
  subdir_done()
endif
observe_deps = [spdlog, sql_dep]
observe_dep = declare_dependency(
  link_with: library('observe', 'recorder.cpp', dependencies: observe_deps),
  dependencies: observe_deps)
