mount_sources = files(
  'attributes.c', 'control.c', 'descriptors.c', 'draft.c', 'files.c', 'janitor.c', 'ledger.c', 'locks.c',
  'names.c', 'nodes.c', 'proc_files.c', 'process.c', 'programs.c', 'ranges.c', 'request.c', 'scratch.c',
  'scratch_folders.c', 'session.c', 'unmount.c', 'upload.c', 'writers.c')
