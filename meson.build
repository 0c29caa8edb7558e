project('spoolfs', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=c17', 'buildtype=release', 'warning_level=2', 'b_lto=true'])

compiler = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64', '-DFUSE_USE_VERSION=312',
  '-DSPOOLFS_VERSION="@0@"'.format(meson.project_version()),
  compiler.get_supported_arguments(
    '-fno-plt', '-Wconversion', '-Wshadow', '-Wformat=2', '-Wno-format-nonliteral', '-Wstrict-prototypes',
    '-Wmissing-prototypes', '-Wundef', '-Wvla', '-Wwrite-strings', '-Wno-missing-field-initializers'),
  language: 'c')

base = [dependency('glib-2.0', version: '>= 2.72', include_type: 'system'), dependency('threads'),
        compiler.find_library('m')]
contracts = include_directories('include')
layers = include_directories('fs')

subdir('drivers')
subdir('fs')

spoolfs = executable('spoolfs', cli_sources, dependencies: [engine, fuse], install: true)

reference = [import('python').find_installation(), files('scripts/lib/reference.py')]
run_target('update-docs', command: [reference, 'update', spoolfs, files('docs/options.md')])
subdir('man')
subdir('packaging')

if get_option('tests')
  subdir('tests/unit')
  executable('unit-tests', unit_test_sources, dependencies: engine)
  subdir('tests/fuzz')
endif
