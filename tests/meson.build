doctest_dep = declare_dependency(
  link_with: library('doctest_main', 'main.cpp', override_options: ['optimization=0'], build_by_default: false),
  include_directories: includes)

subdir('model')

# Each folder adds `name: {'sources': files, 'dependencies': list}`, which becomes the program `tests/NAME_test`.
suites = {}
subdir('admin')
subdir('analysis')
subdir('cache')
subdir('catalog')
subdir('changes')
subdir('config')
subdir('fleet')
subdir('invalidation')
subdir('monitor')
subdir('net')
subdir('policy')
subdir('pool')
subdir('protocol')
subdir('refresh')
subdir('rules')
subdir('session')
subdir('sql')
subdir('stats')
subdir('tls')
subdir('web')

foreach name, suite : suites
  test(name, executable(name + '_test', suite['sources'],
    dependencies: [doctest_dep] + suite['dependencies'],
    override_options: ['optimization=0'], build_by_default: false),
    env: suite.get('env', []), timeout: 300)
endforeach

subdir('fuzz')
