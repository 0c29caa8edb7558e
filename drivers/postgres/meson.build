postgres_sources = files('savepoints.c', 'user_sql.c', 'read_bound.c', 'stager.c', 'journaler.c',
  'access.c', 'checker.c', 'column_demands.c', 'flaws.c',
  'catalog.c', 'commit.c', 'connection.c', 'constrain.c', 'copy_in.c', 'copy_out.c',
  'create.c', 'decode.c', 'define.c',
  'driver.c', 'encode.c', 'errors.c', 'extras.c', 'location.c', 'mark.c', 'merge.c', 'prerequisites.c', 'query.c', 'read.c',
  'sequences.c', 'shards.c', 'statement.c', 'suspend.c', 'transaction.c', 'types.c', 'viewer.c', 'write.c')
