# Only the build that scripts/fuzz configures has libFuzzer. The others just compile the targets, so that
# they keep up with the code.
fuzzing = get_option('c_args').contains('-fsanitize=fuzzer-no-link')
foreach name : ['csv', 'jsonl', 'ddl', 'options']
  sources = files('fuzz_@0@.c'.format(name)) + (name in ['csv', 'jsonl'] ? files('file.c') : [])
  if fuzzing
    executable('fuzz-' + name, sources, dependencies: engine, link_args: '-fsanitize=fuzzer')
  else
    static_library('fuzz-' + name, sources, include_directories: [contracts, layers], dependencies: base)
  endif
endforeach
