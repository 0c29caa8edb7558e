/* From version 6.6, the kernel can share a map of a file that bypasses its page cache, if it is asked to when
 * the mount begins. libfuse 3.14 has no word for that, so the flag is added to its reply here. */
#include <linux/fuse.h>
#include <sys/uio.h>
#include <unistd.h>

#include "mount/state.h"

/* FUSE_DIRECT_IO_ALLOW_MMAP, within the second word of flags. */
enum { ALLOW_MMAP = 1 << (36 - 32) };

/* The request that is to get the flag; or 0. */
static _Atomic uint64_t opening;

static ssize_t read_request(int fd, void *to, size_t length, void *context)
{
    Mount *mount = context;
    ssize_t got = read(fd, to, length);
    const struct fuse_in_header *header = to;
    const struct fuse_init_in *offer = (const void *)(header + 1);
    if (got < (ssize_t)sizeof *header || header->opcode != FUSE_INIT)
        return got;
    mount->maps_direct_io = mount->maps_direct_io && got >= (ssize_t)(sizeof *header + sizeof *offer) &&
                            (offer->flags & FUSE_INIT_EXT) && (offer->flags2 & ALLOW_MMAP);
    opening = mount->maps_direct_io ? header->unique : 0;
    return got;
}

static ssize_t write_reply(int fd, struct iovec *parts, int count, G_GNUC_UNUSED void *context)
{
    const struct fuse_out_header *header = parts[0].iov_base;
    if (opening && header->unique == opening && count == 2 &&
        parts[1].iov_len >= sizeof(struct fuse_init_out)) {
        struct fuse_init_out *answer = parts[1].iov_base;
        answer->flags |= FUSE_INIT_EXT;
        answer->flags2 |= ALLOW_MMAP;
        opening = 0;
    }
    return writev(fd, parts, count);
}

bool handshake_watch(Mount *mount, GError **error)
{
    static const struct fuse_custom_io WATCHED = {.writev = write_reply, .read = read_request};
    int result = fuse_session_custom_io(mount->session, &WATCHED, fuse_session_fd(mount->session));
    return result == 0 || fail(error, -result, "FUSE failed: %s", g_strerror(-result));
}
