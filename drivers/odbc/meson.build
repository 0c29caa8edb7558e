odbc_sources = files('catalog.c', 'connection.c', 'create.c', 'driver.c', 'fetch.c', 'products.c', 'read.c', 'statement.c',
  'types.c', 'write.c')
