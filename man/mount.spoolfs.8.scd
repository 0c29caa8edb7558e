mount.spoolfs(8)

# NAME

mount.spoolfs - mount databases from /etc/fstab

# SYNOPSIS

*mount.spoolfs* _SOURCE_ _MOUNTPOINT_ [*-sfnv*] [*-N* _NAMESPACE_] [*-o* _OPTION_,...]

# DESCRIPTION

*mount*(8) runs this for the types *spoolfs* and *fuse.spoolfs*. _SOURCE_ is as
for *spoolfs mount*, or *none* for every source in the config file.

The daemon runs as the user who mounts, with that user's config file, state
folder and passwords. Others need *allow_other* to see the mount.

# OPTIONS

*-s*
	Pass over unknown mount options.

*-f*
	Check the names of the options, and mount nothing.

*-v*
	Print the *spoolfs mount* command that the entry stands for.

*-N* _NAMESPACE_
	Mount in the mount namespace that this file stands for.

*-n*, *-t* _TYPE_
	Accepted, and without effect.

# MOUNT OPTIONS

Double quotes protect a comma in a value.

*ro*
	Open every source read-only, and refuse all writes to the mount. With
	*read_only* in its place, queries and jobs can still be saved and started.

*source=*[_NAME_=]_SOURCE_
	A further source; may be repeated.

*config=*_FILE_, *state=*_DIR_, *allow_drop*, ...
	Any long option of *spoolfs mount* but *--foreground* and *--options*,
	without its leading dashes. An underscore may stand for a dash.

*mode=upsert*, *lock_timeout=5s*, ...
	Any key that *--set* takes.

*allow_other*, *allow_root*, *auto_unmount*, *default_permissions*, *fsname=*, *max_read=*, *umask=*
	Passed to FUSE, as are *nosuid*, *nodev*, *noexec*, *noatime*, *sync*, their
	opposites, and SELinux contexts.

*defaults*, *rw*, *noauto*, *nofail*, *\_netdev*, *user*, *x-systemd.\**, ...
	Left to *mount*(8) and systemd.

*remount* is refused.

# EXIT STATUS

0 when mounted, 1 for wrong usage, and 32 when the mount fails.

# EXAMPLES

```
/srv/shop.sqlite  /mnt/shop  spoolfs  ro,allow_other,nofail  0 0
none  /mnt/db  spoolfs  config=/etc/spoolfs.conf,_netdev,nofail  0 0
```

# SEE ALSO

*spoolfs*(1), *spoolfs*(5), *fstab*(5), *mount*(8), *mount.fuse3*(8)
