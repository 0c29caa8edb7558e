ssh_sources = files('host_key.c', 'login.c', 'program.c', 'scp.c', 'session.c', 'sftp.c')
