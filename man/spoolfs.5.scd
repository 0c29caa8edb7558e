spoolfs(5)

# NAME

spoolfs - the config file

# SYNOPSIS

$XDG_CONFIG_HOME/spoolfs/config, which is usually ~/.config/spoolfs/config

# DESCRIPTION

Each line is a group's heading in brackets, _KEY_ = _VALUE_, or a comment that
starts with #. Relative paths start at the file's folder.

# SOURCES

A *[source* _NAME_*]* group describes a database.

*url*
	Its URL, or odbc:DSN.

*path*
	Its SQLite file, in place of *url*.

*read_only*
	*yes* refuses writes to it.

Any other key is a default for this source; *spoolfs*(1) lists them.

# HOSTS

A *[host* _NAME_*]* group describes a machine that is reached over SSH.

*address*, *port*, *user*
	By default the group's name, 22, and the local user.

*identity*
	A private key, which is tried before the agent.

*known_hosts*
	In place of ~/.ssh/known_hosts. A host key that is unknown, changed or
	revoked is refused.

*spoolfs*
	The program that a job with *host=* runs there.

# EXAMPLE

```
[source sales]
url = postgresql://me@localhost/sales
read_only = yes

[source shop]
path = shop.sqlite
mode = upsert
```

# SEE ALSO

*spoolfs*(1), *mount.spoolfs*(8)
