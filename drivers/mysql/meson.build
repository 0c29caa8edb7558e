mysql_sources = files('access.c', 'checker.c',
  'catalog.c', 'connection.c', 'create.c', 'define.c', 'driver.c', 'encode.c', 'fetch.c', 'read.c',
  'references.c', 'statement.c', 'transaction.c', 'types.c', 'write.c')
