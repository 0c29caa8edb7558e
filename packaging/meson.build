program = get_option('prefix') / get_option('bindir') / 'spoolfs'

# The second serves the type fuse.spoolfs, which is what the kernel calls these mounts.
foreach helper : ['mount.spoolfs', 'mount.fuse.spoolfs']
  install_symlink(helper, pointing_to: program, install_dir: get_option('sbindir'))
endforeach

configure_file(input: 'spoolfs.service.in', output: 'spoolfs.service', configuration: {'PROGRAM': program},
  install_dir: 'lib/systemd/user')
install_data('completion.bash', rename: 'spoolfs',
  install_dir: get_option('datadir') / 'bash-completion/completions')

documents = get_option('datadir') / 'doc/spoolfs'
install_data('../README.md', '../CONTRIBUTING.md', '../LICENSE', install_dir: documents)
install_subdir('../docs', install_dir: documents)
