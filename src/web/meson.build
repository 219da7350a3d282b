assets = {}
foreach name : ['icon.svg', 'index.html', 'page.css',
    'api.js', 'chart.js', 'format.js', 'overview.js', 'page.js', 'queries.js', 'rules.js', 'view.js']
  assets += {name.underscorify(): import('fs').read('page' / name)}
endforeach
configure_file(input: 'assets.hpp.in', output: 'assets.hpp', configuration: assets)

web_deps = [admin_dep, net_dep, dependency('boost', modules: ['json'], include_type: 'system')]
web_dep = declare_dependency(
  link_with: library('web', 'api.cpp', 'dashboard.cpp', 'logins.cpp', 'metrics.cpp', 'router.cpp', 'server.cpp',
    override_options: lightly_optimised, dependencies: web_deps),
  dependencies: web_deps)
