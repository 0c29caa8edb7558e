#include "mount/state.h"

/* The kernel interrupts a request for any signal, and only once, so the pending ones are polled from then on.
 */
static const char *probe_caller(Cancel *cancel)
{
    const Request *request = (Request *)cancel;
    return fuse_req_interrupted(request->fuse) && thread_told_to_stop(request->thread)
               ? "the program was interrupted by a signal"
               : NULL;
}

void request_init(Request *request, fuse_req_t fuse)
{
    Mount *mount = fuse_req_userdata(fuse);
    const struct fuse_ctx *context = fuse_req_ctx(fuse);
    *request = (Request){{.parent = &mount->tree->stopping, .probe = probe_caller},
                         fuse,
                         mount,
                         {&request->cancel, context->uid == mount->owner || context->uid == 0},
                         context->pid,
                         context->uid};
}

/* Messages name a file without its option directories, which may hold anything. */
static char *subject_of(const char *path)
{
    g_autoptr(Path) parsed = path_parse(path, NULL);
    return g_strdup(parsed ? parsed->text : path + (*path == '/'));
}

void request_tell(const Request *request, const char *path, const char *text)
{
    if (request->mount->quiet)
        return;
    g_autofree char *subject = subject_of(path);
    g_autofree char *line = activity_line(subject, text);
    process_tell(request->thread, request->user, line);
}

void request_report(const Request *request, const char *path, const GError *error)
{
    g_autofree char *subject = subject_of(path);
    activity_fail(request->mount->tree->activity, subject, error);
    request_tell(request, path, error->message);
}

void request_note(const Request *request, const char *path, const GError *error)
{
    g_autofree char *subject = subject_of(path);
    activity_set_last_error(request->mount->tree->activity, subject, error);
}

void request_reply_error(const Request *request, const GError *error)
{
    int code = error_code(error);
    /* A program tries again after EINTR, and the kernel takes ENOSYS for a missing operation. */
    if (code == ENOSYS || (code == ERROR_CANCELLED && !request->cancel.reason))
        code = EIO;
    fuse_reply_err(request->fuse, code);
}

void request_fail(const Request *request, const char *path, const GError *error)
{
    request_report(request, path, error);
    request_reply_error(request, error);
}
