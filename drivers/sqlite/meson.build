sqlite_sources = files('user_sql.c', 'firing.c', 'journaler.c', 'stager.c',
  'blame.c', 'catalog.c', 'checker.c', 'connection.c', 'create.c', 'define.c', 'driver.c', 'feed.c', 'fetch.c', 'flusher.c',
  'indexes.c', 'mark.c', 'merge.c',
  'read.c', 'references.c', 'shards.c', 'statement.c', 'transaction.c', 'types.c', 'viewer.c', 'write.c')
