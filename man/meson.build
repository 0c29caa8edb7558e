# The reference comes from running the program, which a cross build or a sanitizer may not allow.
runs_here = meson.can_run_host_binaries() and get_option('b_sanitize') == 'none'
scdoc = find_program('scdoc', native: true, required: get_option('man').disable_auto_if(not runs_here))
if not scdoc.found()
  subdir_done()
endif

foreach page, source : {
  'spoolfs.1': custom_target('spoolfs.1.scd', input: 'spoolfs.1.scd.in', output: 'spoolfs.1.scd', capture: true,
    command: [reference, 'man', spoolfs, '@INPUT@']),
  'spoolfs.5': 'spoolfs.5.scd',
  'mount.spoolfs.8': 'mount.spoolfs.8.scd'}
  custom_target(page, input: source, output: page, command: scdoc, feed: true, capture: true,
    install: true, install_dir: get_option('mandir') / 'man' + page.split('.')[-1])
endforeach
