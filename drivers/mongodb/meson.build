mongodb_sources = files('catalog.c', 'connection.c', 'decode.c', 'driver.c', 'encode.c', 'read.c', 'transaction.c', 'write.c')
