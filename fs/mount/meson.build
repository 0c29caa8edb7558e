mount_sources = files(
  'attributes.c', 'control.c', 'descriptors.c', 'draft.c', 'exports.c', 'files.c', 'handshake.c',
  'housekeeping.c', 'intent.c', 'janitor.c', 'ledger.c', 'locks.c', 'names.c', 'nodes.c', 'proc_files.c',
  'process.c', 'programs.c', 'ranges.c', 'reader.c', 'receipts.c',
  'refused.c', 'removals.c', 'request.c', 'scratch.c',
  'scratch_folders.c', 'session.c', 'stand_ins.c', 'unmount.c', 'upload.c', 'visits.c', 'writers.c')
