assets = {}
foreach name : ['icon.svg', 'index.html', 'page.css', 'page.js']
  assets += {name.underscorify(): import('fs').read('page' / name)}
endforeach
configure_file(input: 'assets.hpp.in', output: 'assets.hpp', configuration: assets)

web_deps = [admin_dep, net_dep, dependency('boost', modules: ['json'], include_type: 'system')]
web_dep = declare_dependency(
  link_with: library('web', 'dashboard.cpp', 'metrics.cpp', 'router.cpp', 'server.cpp',
    override_options: lightly_optimised, dependencies: web_deps),
  dependencies: web_deps)
