subdir('postgres')
subdir('sqlite')

# Drivers see the contracts and nothing else.
sqlite = dependency('sqlite3', version: '>= 3.37')

drivers = static_library('drivers', 'registry.c', 'local/store.c', postgres_sources, sqlite_sources,
  include_directories: contracts,
  dependencies: [base, dependency('libpq', include_type: 'system'), sqlite])
