admin_deps = [changes_dep, monitor_dep, refresh_dep, tls_dep]
admin_dep = declare_dependency(
  link_with: library('admin',
    # Conversations.
    'channel.cpp', 'mysql_wire.cpp', 'postgres_wire.cpp', 'server.cpp',
    # Statements.
    'console.cpp', 'database.cpp', 'dialect.cpp', 'psql_catalog.cpp', 'registry.cpp', 'schema_commands.cpp',
    'values.cpp', 'words.cpp',
    # Tables and commands.
    'advice_table.cpp', 'backend_status.cpp', 'background.cpp', 'controls.cpp', 'count_rows.cpp', 'digest_tables.cpp',
    'explain.cpp', 'flushes.cpp', 'proxy_view.cpp', 'proxysql_rules.cpp', 'proxysql_statistics.cpp', 'rule_manager.cpp',
    'rules_table.cpp', 'statistics.cpp',
    # No client waits for it, and it builds in half the time.
    override_options: lightly_optimised,
    dependencies: admin_deps + [re2, sqlite]),
  dependencies: admin_deps)
