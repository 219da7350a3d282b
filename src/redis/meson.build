redis_dep = declare_dependency(
  link_with: library('redis', 'client.cpp', 'link.cpp', 'subscriber.cpp',
    dependencies: [net_dep, dependency('hiredis', include_type: 'system')]),
  dependencies: net_dep)
