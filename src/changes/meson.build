changes_deps = [catalog_dep, fleet_dep]
changes_dep = declare_dependency(
  link_with: library('changes',
    'commit_filter.cpp', 'feed.cpp', 'follower.cpp', 'marks.cpp',
    'mysql/events.cpp', 'mysql/rows.cpp', 'mysql/stream.cpp',
    'postgres/messages.cpp', 'postgres/setup.cpp', 'postgres/stream.cpp',
    dependencies: changes_deps + [libpq, mysqlclient]),
  dependencies: changes_deps)
