subdir('curl')
subdir('postgres')
subdir('sqlite')
subdir('ssh')

sqlite = dependency('sqlite3', version: '>= 3.37')
curl = dependency('libcurl', version: '>= 7.85', required: get_option('curl'), include_type: 'system')

# Drivers see the contracts and nothing else.
drivers = static_library('drivers', 'registry.c', 'local/store.c', postgres_sources, sqlite_sources, ssh_sources,
  curl.found() ? curl_sources : [],
  c_args: curl.found() ? '-DWITH_CURL' : [],
  include_directories: contracts,
  dependencies: [base, curl, dependency('libpq', include_type: 'system'),
                 dependency('libssh2', version: '>= 1.10', include_type: 'system'), sqlite])
