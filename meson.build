project('cistern', 'cpp',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'warning_level=2', 'buildtype=release', 'default_library=static',
    # Code that is compiled for a shared library may not inline its own exported functions.
    'b_staticpic=false', 'b_pie=true',
    # One unit for each library builds in a third of the time, and lets the path of a hit be inlined.
    'unity=on', 'unity_size=100'])

# Designated initialisers leave out the fields that have defaults.
add_project_arguments('-Wno-missing-field-initializers', language: 'cpp')
add_project_arguments('-DCISTERN_VERSION="@0@"'.format(meson.project_version()), language: 'cpp')
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'cpp')
endif

includes = include_directories('.', 'src')
lightly_optimised = get_option('optimization') in ['2', '3'] ? ['optimization=1'] : []
# For the libraries that every statement passes through. In units this large, GCC's usual limit on growth is reached
# before even the smallest functions have been inlined.
is_optimised_by_gcc = lightly_optimised != [] and meson.get_compiler('cpp').get_id() == 'gcc'
statement_path = is_optimised_by_gcc ? ['--param=inline-unit-growth=200', '--param=max-inline-insns-auto=80'] : []

threads = dependency('threads')
boost = dependency('boost', version: '>=1.81', include_type: 'system')
libpq = dependency('libpq', include_type: 'system')
mysqlclient = dependency('mysqlclient', include_type: 'system')
openssl = dependency('openssl')
re2 = dependency('re2')
spdlog = dependency('spdlog')
sqlite = dependency('sqlite3')
toml = dependency('tomlplusplus')
xxhash = dependency('libxxhash')

# Each folder is a library, and depends only on those above it.
subdir('protocol')
subdir('src/invalidation')
subdir('src/cache')
subdir('rules')
subdir('src/config')
subdir('src/catalog')
subdir('src/sql')
subdir('src/analysis')
subdir('src/stats')
subdir('src/policy')
subdir('src/pool')
subdir('src/session')
subdir('src/monitor')
subdir('src/tls')
subdir('src/net')
subdir('src/redis')
subdir('src/fleet')
subdir('src/refresh')
subdir('src/changes')
subdir('src/admin')
subdir('src/web')
subdir('src/app')
cistern = executable('cistern', 'src/main.cpp', dependencies: app_dep, install: true)
install_man('packaging/cistern.1')
executable('lateness', 'scripts/benchmark/lateness.cpp', dependencies: refresh_dep, build_by_default: false)
subdir('tests')
