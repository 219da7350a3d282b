admin_deps = [changes_dep, monitor_dep, refresh_dep]
admin_dep = declare_dependency(
  link_with: library('admin',
    # Conversations.
    'channel.cpp', 'mysql_wire.cpp', 'postgres_wire.cpp', 'server.cpp',
    # Statements.
    'console.cpp', 'database.cpp', 'dialect.cpp', 'registry.cpp', 'values.cpp', 'words.cpp',
    # Tables and commands.
    'backend_status.cpp', 'background.cpp', 'controls.cpp', 'explain.cpp', 'flushes.cpp', 'proxysql_rules.cpp', 'proxysql_statistics.cpp',
    'rule_manager.cpp', 'rules_table.cpp', 'statistics.cpp',
    # No client waits for it, and it builds in half the time.
    override_options: lightly_optimised,
    dependencies: admin_deps + [re2, sqlite]),
  dependencies: admin_deps)
