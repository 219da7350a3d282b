model_dep = declare_dependency(
  link_with: library('model', 'database.cpp', 'driver.cpp', 'mysql_server.cpp', 'postgres_server.cpp', 'world.cpp',
    dependencies: session_dep, override_options: lightly_optimised, build_by_default: false),
  dependencies: session_dep)
