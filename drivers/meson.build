subdir('curl')
subdir('mongodb')
subdir('mysql')
subdir('odbc')
subdir('postgres')
subdir('sqlite')
subdir('ssh')

sqlite = dependency('sqlite3', version: '>= 3.37')

optional_sources = []
optional_flags = []
optional_libraries = []
foreach feature, needs : {
  'curl': ['libcurl', '>= 7.85', curl_sources],
  'mongodb': ['libmongoc-1.0', '>= 1.21', mongodb_sources],
  'mysql': ['libmariadb', '>= 3.1', mysql_sources],
  'odbc': ['odbc', '>= 2.3', odbc_sources]}
  library = dependency(needs[0], version: needs[1], required: get_option(feature), include_type: 'system')
  if library.found()
    optional_sources += needs[2]
    optional_flags += '-DWITH_' + feature.to_upper()
    optional_libraries += library
  endif
endforeach

# Drivers see the contracts and nothing else.
drivers = static_library('drivers', 'registry.c', 'local/store.c', postgres_sources, sqlite_sources, ssh_sources,
  optional_sources,
  c_args: optional_flags,
  include_directories: contracts,
  dependencies: [base, optional_libraries, dependency('libpq', include_type: 'system'),
                 dependency('libssh2', version: '>= 1.10', include_type: 'system'), sqlite])
