/* Decides when a file that is open for writing is complete, and whether its writers meant it.
 *
 * FLUSH comes at every close, and RELEASE only after close has returned. So the load happens in the FLUSH
 * after which no process has the file open for writing, unless a writer is seen to have failed. */
#include <signal.h>
#include <sys/wait.h>

#include "mount/refused.h"
#include "mount/state.h"
#include "mount/writers.h"

#define SAFE_WAY "write to a name that starts with a dot, and rename that onto the table"

struct Upload {
    Intake *intake;
    Draft *draft;
    char *copy_of; /* the path of a file that stands in for the bytes */
    Process opener;
    Writers writers;
    Reach reach;
    pid_t last_thread;
    bool last_reports_close;
    bool appending;
    bool truncated; /* its length was set, so what is written is the whole file */
    bool written;
    bool ended;
    GError *failure; /* once there is one, nothing is loaded */
    Refused *refused;
};

static bool recall_failure(const Upload *upload, GError **error)
{
    if (upload->failure)
        g_propagate_error(error, g_error_copy(upload->failure));
    return !upload->failure;
}

/* Takes the cause. The first is the one that counts. */
static void abort_upload(const Request *request, Node *node, GError *cause)
{
    Upload *upload = node->upload;
    if (upload->failure || upload->ended) {
        g_error_free(cause);
        return;
    }
    if (error_code(cause) == ERROR_CANCELLED)
        cause->code = EIO;
    upload->failure = cause;
    request_report(request, node->path, cause);
}

/* For a fault of the file or of the database, where the writer did its part. */
static void refuse_upload(const Request *request, Node *node, bool is_whole, GError *cause)
{
    Upload *upload = node->upload;
    const Spool *spool = upload->draft ? draft_spool(upload->draft) : NULL;
    if (!upload->failure && spool && spool->length && error_code(cause) != ERROR_CANCELLED)
        upload->refused =
            refused_keep(request->mount->tree->state_folder, name_in(node->path), spool, is_whole, &cause);
    abort_upload(request, node, cause);
}

static bool check_visible(const Process *process, GError **error)
{
    if (!proc_check(error))
        return false;
    if (process->inspectable || (process->id && (process->habits & PROGRAM_CLOSES_WHEN_DONE)))
        return true;
    return fail(
        error, EACCES,
        "the mount cannot inspect the writing process, so it could not tell a crash from success; " SAFE_WAY);
}

static Upload *upload_new(Request *request, const Node *node, int flags, bool is_new, GError **error)
{
    Tree *tree = request->mount->tree;
    proc_begin();
    Process opener = process_of(request->thread);
    Reach reach = reach_new(&opener);
    bool appending = (flags & O_APPEND) && !(flags & O_TRUNC);
    g_autoptr(Path) path = path_parse(node->path, error);
    /* A load is whole or absent, so there is never a part to go on from. */
    if (path && appending && (opener.habits & PROGRAM_CLOSES_WHEN_DONE))
        return fail_null(error, EPERM,
                         "an upload cannot be resumed; put the whole file, and to add rows, put it under "
                         "@mode=append/");
    if (path && !(appending ? removal_check_append(request, node->path, error)
                            : visits_check_replace(request->mount->visits, &opener, node->path, error)))
        return NULL;
    Intake *intake = path && (is_new || stand_in_check_table(request, node->path, error))
                         ? tree_create(tree, path, &request->caller, appending, error)
                         : NULL;
    if (!intake)
        return NULL;
    Draft *draft = NULL;
    if (!intake->obey && !(check_visible(&opener, error) &&
                           (draft = draft_new(intake, &tree->spools, &tree->stopping, error)))) {
        intake->free(intake);
        return NULL;
    }
    Upload *upload = g_new(Upload, 1);
    *upload = (Upload){intake, draft, NULL, opener, writers_new(opener.id), reach, .appending = appending};
    upload->truncated = !appending && (is_new || (flags & O_TRUNC)) && !(opener.habits & PROGRAM_SETS_LENGTH);
    return upload;
}

bool upload_open(Request *request, Node *node, int flags, bool is_new, GError **error)
{
    /* Opened again, as /dev/stdout. */
    if (node->upload) {
        Process opener = process_of(request->thread);
        reach_note(&node->upload->reach, &opener);
        return !(flags & O_TRUNC) || node->upload->appending || upload_truncate(request, node, 0, error);
    }
    node->upload = upload_new(request, node, flags, is_new, error);
    if (!node->upload) {
        request_report(request, node->path, *error);
        return false;
    }
    HOLD(&request->mount->lock);
    node->writing = true;
    return true;
}

static bool admit_writer(const Request *request, Upload *upload, GError **error)
{
    if (upload->copy_of)
        return fail(error, EIO, "cp wrote more after it had copied a table; use cat instead");
    if (request->thread == upload->last_thread && request->thread)
        return true;
    proc_begin();
    Process writer = process_of(request->thread);
    if (!check_visible(&writer, error))
        return false;
    upload->last_thread = request->thread;
    upload->last_reports_close = (writer.habits & PROGRAM_REPORTS_CLOSE) && writer.id == upload->opener.id;
    writers_add(&upload->writers, &writer);
    reach_note(&upload->reach, &writer);
    return proc_check(error);
}

static bool check_unfinished(const Request *request, Node *node, GError **error)
{
    if (!recall_failure(node->upload, error))
        return false;
    if (!node->upload->ended)
        return true;
    error_set(error, EIO, "more was written after what seemed the last close, and is not loaded; " SAFE_WAY);
    request_report(request, node->path, *error);
    return false;
}

bool upload_write(Request *request, Node *node, uint64_t offset, bool appending, const char *bytes,
                  size_t size, GError **error)
{
    Upload *upload = node->upload;
    GError *cause = NULL;
    refused_add(upload->refused, request->thread, offset, appending || upload->appending, bytes, size);
    if (!check_unfinished(request, node, error))
        return false;
    if (upload->intake->obey) {
        upload->written = size ? bytes[size - 1] != '\n' : upload->written;
        if (!upload->intake->obey(upload->intake, bytes, size, &request->cancel, &cause))
            abort_upload(request, node, cause);
        visits_hear_write(request->mount->visits, &upload->opener, NULL);
        return recall_failure(upload, error);
    }
    /* An appender's offsets start from whatever size it was told. */
    if (appending || upload->appending)
        offset = draft_spool(upload->draft)->length;
    upload->written = true;
    /* A writer that will hear of a fault from close need not wait to hear of it from write. */
    if (!admit_writer(request, upload, &cause) ||
        !draft_write(upload->draft, offset, bytes, size, !upload->last_reports_close, &request->cancel,
                     &cause)) {
        refuse_upload(request, node, false, cause);
        /* The spool may not have taken these. */
        refused_add(upload->refused, request->thread, offset, false, bytes, size);
    }
    return recall_failure(upload, error);
}

bool upload_truncate(Request *request, Node *node, uint64_t length, GError **error)
{
    Upload *upload = node->upload;
    GError *cause = NULL;
    if (!check_unfinished(request, node, error))
        return false;
    if (upload->intake->obey)
        return true;
    if (upload->appending)
        error_set(&cause, EPERM,
                  "a file that is open for appending cannot be truncated; open it anew to replace it");
    if (cause || !admit_writer(request, upload, &cause) || !draft_truncate(upload->draft, length, &cause))
        abort_upload(request, node, cause);
    upload->truncated = true;
    return recall_failure(upload, error);
}

bool upload_take_copy(Request *request, Node *node, const char *origin)
{
    Upload *upload = node->upload;
    Process copier = process_of(request->thread);
    g_autoptr(Path) path = path_parse(origin, NULL);
    /* If cp did not open the file itself, others may write to it too. */
    if (!(copier.habits & PROGRAM_COPIES_WHOLE) || !process_same(&copier, &upload->opener) ||
        upload->written || strcmp(copier.name, upload->opener.name) != 0 || !upload->truncated ||
        !upload->intake->takes_copy || !upload->intake->takes_copy(upload->intake, path, &request->cancel))
        return false;
    upload->copy_of = g_strdup(origin);
    upload->written = true;
    return true;
}

bool upload_has_copy(const Upload *upload)
{
    return upload->copy_of != NULL;
}

const Spool *upload_own_bytes(const Upload *upload)
{
    return upload->draft && !upload->appending && (upload->truncated || upload->written)
               ? draft_spool(upload->draft)
               : NULL;
}

/* What the way in which a process lets go of the file says about the file. */
static GError *judge_closer(const Upload *upload, const Process *process, bool is_last)
{
    bool involved = is_last || writers_include(&upload->writers, process->id);
    GError *cause = NULL;
    int status = process->status;
    if (involved && process->giving_up)
        error_set(&cause, EIO, "%s was cut off with the file open", process->name);
    /* A bystander's SIGPIPE is how `yes | head` ends. */
    else if (WIFSIGNALED(status) && (involved || WTERMSIG(status) != SIGPIPE))
        error_set(&cause, EIO, "%s was killed by signal %d with the file open", process->name,
                  WTERMSIG(status));
    else if (involved && status)
        error_set(&cause, EIO, "%s exited with status %d and the file open", process->name,
                  WEXITSTATUS(status));
    else if (involved && process->exiting && (process->habits & PROGRAM_CLOSES_WHEN_DONE))
        error_set(&cause, EIO, "%s lost its client with the file open", process->name);
    error_append(&cause, "; nothing was loaded");
    if (involved && !cause)
        check_visible(process, &cause);
    return cause;
}

static void judge_process(const Request *request, Node *node, const Process *process, bool is_last)
{
    GError *cause = judge_closer(node->upload, process, is_last);
    if (cause)
        abort_upload(request, node, cause);
}

/* A writer that died at the same moment has let go of the file, but its own FLUSH may be yet to come. */
static void judge_unheard_writers(const Request *request, Node *node)
{
    const Writers *writers = &node->upload->writers;
    for (guint i = 0; i < writers->ids->len; i++) {
        Process writer = process_of(g_array_index(writers->ids, pid_t, i));
        if (WIFSIGNALED(writer.status) || (writer.status && writers_await(writers, writer.id)))
            judge_process(request, node, &writer, false);
    }
}

bool deliver(Request *request, const Process *writer, const char *text, Intake *intake, const Spool *spool,
             const char *origin, GError **error)
{
    Mount *mount = request->mount;
    g_autoptr(Path) path = path_parse(text, NULL);
    g_autoptr(Sighting) seen = NULL;
    Entry entry;
    g_autofree char *identity =
        tree_stat(mount->tree, path, &request->caller, &entry, NULL) ? entry.identity : NULL;
    proc_begin();
    if (identity)
        seen = ledger_last_seen(mount->ledger, writer, identity);
    g_autofree char *found =
        spool ? ledger_find_origin(mount->ledger, writer, spool->length, name_in(text)) : NULL;
    g_autoptr(Path) source = origin || found ? path_parse(origin ? origin : found, NULL) : NULL;
    g_autoptr(Notes) notes = notes_new();
    if (!proc_check(error) ||
        !intake->commit(intake, &(Delivery){spool, source, seen, &request->cancel, notes}, error))
        return false;
    if (seen)
        ledger_record_save(mount->ledger, writer, identity, seen);
    receipt_add(mount, writer, text, spool);
    visits_hear_write(mount->visits, writer, identity ? identity : text);
    removals_end(mount, identity);
    for (guint i = 0; i < notes->len; i++)
        request_tell(request, text, notes->pdata[i]);
    return true;
}

static bool load(Request *request, Node *node, const Process *closer, GError **error)
{
    Upload *upload = node->upload;
    /* The last close ends a line that has no newline. */
    if (upload->intake->obey)
        return upload->intake->obey(upload->intake, "\n", 1, &request->cancel, error);
    /* Without this, an rsync --inplace that was cut off would load what it had. */
    if (!upload->truncated && !upload->appending)
        return fail(
            error, ERROR_DATA,
            "the file was written to but never truncated, so it may be only a part; nothing was loaded; "
            "write the whole file anew, or append with >>");
    /* cp closes what it has written even if it could not read the rest, and closes its source after that. */
    if ((closer->habits & PROGRAM_COPIES_WHOLE) &&
        process_stopped_reading_at(closer->id, draft_spool(upload->draft)->length, request->mount->device))
        return fail(error, EIO, "%s did not read its source to the end; nothing was loaded", closer->name);
    bool opener_lives = process_of(upload->opener.id).born == upload->opener.born;
    return proc_check(error) && draft_seal(upload->draft, error) &&
           deliver(request, opener_lives ? &upload->opener : closer, node->path, upload->intake,
                   upload->copy_of ? NULL : draft_spool(upload->draft), upload->copy_of, error);
}

static bool is_still_open(Mount *mount, Node *node)
{
    const Upload *upload = node->upload;
    const GArray *writers = upload->writers.ids;
    OpenFile file = {mount->device, node_id(mount, node), name_in(node->path)};
    /* A file that was opened and not written may have been opened for another process. */
    const Reach *reach = upload->written && upload->draft ? &upload->reach : NULL;
    return anyone_writes_to(&file, reach, (pid_t *)(void *)writers->data, writers->len);
}

/* What a failed look has missed may be a holder, or a writer's death. */
static bool abort_if_blind(const Request *request, Node *node)
{
    GError *cause = NULL;
    if (proc_check(&cause))
        return false;
    abort_upload(request, node, cause);
    return true;
}

bool upload_close(Request *request, Node *node, GError **error)
{
    Upload *upload = node->upload;
    Mount *mount = request->mount;
    if (upload->ended || (upload->intake->obey && !upload->written))
        return recall_failure(upload, error);
    proc_begin();
    Process closer = process_of(request->thread);
    reach_note(&upload->reach, &closer);
    judge_process(request, node, &closer, false);
    writers_hear_close(&upload->writers, closer.id);
    upload->last_thread = 0;
    bool is_last = (upload->written || upload->truncated) && !is_still_open(mount, node);
    if (abort_if_blind(request, node))
        return recall_failure(upload, error);
    /* A failure is not a bystander's to hear of: a shell would take it for its own. */
    if (!is_last)
        return !writers_include(&upload->writers, closer.id) || recall_failure(upload, error);
    judge_process(request, node, &closer, true);
    judge_unheard_writers(request, node);
    abort_if_blind(request, node);
    GError *cause = NULL;
    if (!upload->failure && !load(request, node, &closer, &cause))
        refuse_upload(request, node, true, cause);
    upload->ended = true;
    g_clear_pointer(&upload->draft, draft_free);
    HOLD(&mount->lock);
    node->writing = false;
    return recall_failure(upload, error);
}

void upload_release(Mount *mount, Node *node)
{
    Upload *upload = g_steal_pointer(&node->upload);
    if (!upload)
        return;
    if (upload->written && !upload->ended && !upload->failure) {
        g_autoptr(GError) error = NULL;
        error_set(&error, EIO, "the file's last close was never seen, so nothing was loaded; write it again");
        activity_fail(mount->tree->activity, node->path + 1, error);
    }
    draft_free(upload->draft);
    upload->intake->free(upload->intake);
    g_clear_error(&upload->failure);
    refused_free(upload->refused);
    g_free(upload->copy_of);
    writers_clear(&upload->writers);
    g_free(upload);
}

void uploads_abort_for_reader(Mount *mount, pid_t reader, const char *unread)
{
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    {
        HOLD(&mount->lock);
        for (guint i = 0; i < mount->open_nodes->len; i++) {
            Node *node = mount->open_nodes->pdata[i];
            node->references += node->writing;
            if (node->writing)
                g_ptr_array_add(nodes, node);
        }
    }
    for (guint i = 0; i < nodes->len; i++) {
        Node *node = nodes->pdata[i];
        OpenFile file = {mount->device, node_id(mount, node), name_in(node->path)};
        proc_begin();
        bool is_its_writer = process_writes_to(reader, &file);
        if (is_its_writer || !proc_check(NULL)) {
            HOLD(&node->lock);
            /* It is only logged, so that the last error stays the one that says why the read failed. */
            if (node->upload && !node->upload->failure && !node->upload->ended) {
                if (proc_check(&node->upload->failure))
                    error_set(&node->upload->failure, EIO, "its writer could not read %s; nothing was loaded",
                              unread);
                activity_log(mount->tree->activity, node->path + 1, "%s", node->upload->failure->message);
            }
        }
        node_unref(mount, node, 1);
    }
}
