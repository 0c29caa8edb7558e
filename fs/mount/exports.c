#include "mount/exports.h"

#include "steps/hash.h"

/* Each kept export holds a few descriptors. */
enum { MAX_KEPT = 256, MAX_FILES = 20000, DIGEST_BYTES = 256 << 10 };

struct SharedExport {
    Exports *exports;
    atomic_int references;
    char *path;
    Sighting *sighting;
    guint generation;
    _Atomic uint64_t extent; /* how far it has been read */

    /* The lock of `exports` guards the rest. */
    Content *content; /* NULL once it is dropped */
    size_t users;
    gint64 kept_until;
    bool measured;
    Version version; /* or, if it was dropped unmeasured, that of the part that had been read */
};

typedef struct {
    SharedExport *latest; /* NULL once it is dropped */
    Version version;      /* the last that was measured */
} File;

struct Exports {
    Tree *tree;
    atomic_uint generation;

    pthread_mutex_t lock; /* guards the rest; no Content is called with it held */
    GHashTable *files;    /* by path */
    GQueue kept;          /* those without users, the oldest first */
};

SharedExport *export_ref(SharedExport *export)
{
    if (export)
        export->references++;
    return export;
}

void export_unref(SharedExport *export)
{
    if (!export || --export->references)
        return;
    sighting_unref(export->sighting);
    g_free(export->path);
    g_free(export);
}

/* With the lock held. */
static Content *detach(SharedExport *export)
{
    File *file = g_hash_table_lookup(export->exports->files, export->path);
    if (file && file->latest == export)
        file->latest = NULL;
    return g_steal_pointer(&export->content);
}

/* The bytes hold one reference. */
static void drop(SharedExport *export, Content *content)
{
    content->free(content);
    export_unref(export);
}

/* Drops the oldest of those that are not to be kept at this time, unless there are only `spared` in all. */
static bool drop_one(Exports *exports, gint64 time, guint spared)
{
    SharedExport *oldest;
    Content *content;
    {
        HOLD(&exports->lock);
        GList *link = exports->kept.length > spared ? exports->kept.head : NULL;
        while (link && ((SharedExport *)link->data)->kept_until >= time)
            link = link->next;
        if (!link)
            return false;
        oldest = link->data;
        g_queue_delete_link(&exports->kept, link);
        content = detach(oldest);
    }
    drop(oldest, content);
    return true;
}

bool exports_make_room(Exports *exports)
{
    return drop_one(exports, G_MAXINT64, 0);
}

Exports *exports_new(Tree *tree)
{
    Exports *exports = g_new(Exports, 1);
    *exports = (Exports){tree,

                         0, PTHREAD_MUTEX_INITIALIZER,
                         g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return exports;
}

void exports_free(Exports *exports)
{
    while (exports_make_room(exports))
        continue;
    g_hash_table_unref(exports->files);
    g_free(exports);
}

static gboolean is_forgettable(G_GNUC_UNUSED void *path, void *file, G_GNUC_UNUSED void *unused)
{
    return !((File *)file)->latest && ((File *)file)->version.modified < time(NULL);
}

bool exports_expire(Exports *exports)
{
    while (drop_one(exports, g_get_monotonic_time(), 0))
        continue;
    /* Options make any number of paths. A file that is forgotten only seems to have changed. */
    HOLD(&exports->lock);
    if (g_hash_table_size(exports->files) > MAX_FILES)
        g_hash_table_foreach_remove(exports->files, is_forgettable, NULL);
    return exports->kept.length > 0;
}

void exports_outdate(Exports *exports)
{
    exports->generation++;
}

/* With the lock held. */
static File *file_at(Exports *exports, const char *path)
{
    File *file = g_hash_table_lookup(exports->files, path);
    if (!file)
        g_hash_table_insert(exports->files, g_strdup(path), file = g_new0(File, 1));
    return file;
}

/* With the lock held. */
static bool add_user(SharedExport *export)
{
    if (!export || !export->content)
        return false;
    if (!export->users++)
        g_queue_remove(&export->exports->kept, export);
    return true;
}

bool export_use(SharedExport *export)
{
    HOLD(&export->exports->lock);
    return add_user(export);
}

static bool digest(Content *content, uint64_t limit, Version *version, Cancel *cancel, GError **error)
{
    g_autofree char *bytes = g_malloc(DIGEST_BYTES + sizeof(uint64_t));
    *version = (Version){0};
    for (ssize_t got = DIGEST_BYTES; got == DIGEST_BYTES && version->size < limit;) {
        got = content->read(content, version->size, bytes, MIN(DIGEST_BYTES, limit - version->size), cancel,
                            error);
        if (got < 0)
            return false;
        version->digest = got ? hash_bytes(version->digest, bytes, (size_t)got) : version->digest;
        version->size += (uint64_t)got;
    }
    return true;
}

/* Its reader may come back for the rest, and what it has had so far must then still be true. */
static void digest_part_read(SharedExport *export)
{
    Version part;
    {
        HOLD(&export->exports->lock);
        if (export->users > 1 || export->measured || export->references == 1)
            return;
    }
    bool known = digest(export->content, export->extent, &part, NULL, NULL);
    HOLD(&export->exports->lock);
    /* No bytes at all have any digest but 0, so what cannot be read agrees with nothing. */
    if (!export->measured)
        export->version = known ? part : (Version){.digest = export->extent};
}

void export_leave(SharedExport *export)
{
    Exports *exports = export->exports;
    Content *content = NULL;
    digest_part_read(export);
    {
        HOLD(&exports->lock);
        if (--export->users)
            return;
        if (export->measured && export->kept_until > g_get_monotonic_time())
            g_queue_push_tail(&exports->kept, export);
        else
            content = detach(export);
    }
    if (content)
        drop(export, content);
    else
        drop_one(exports, G_MAXINT64, MAX_KEPT);
}

void export_keep(SharedExport *export, gint64 duration)
{
    HOLD(&export->exports->lock);
    export->kept_until = MAX(export->kept_until, g_get_monotonic_time() + duration);
}

/* Takes a use of the export, and gives it back if it is fresh enough. */
static SharedExport *if_fresh(SharedExport *export, Freshness needed, Cancel *cancel)
{
    Content *content = export->content;
    if (export->generation == export->exports->generation && content->freshness &&
        content->freshness(content, cancel) >= needed)
        return export;
    export_leave(export);
    return NULL;
}

SharedExport *exports_use_if_current(Exports *exports, const char *path, Cancel *cancel)
{
    SharedExport *latest;
    {
        HOLD(&exports->lock);
        const File *file = g_hash_table_lookup(exports->files, path);
        latest = file ? file->latest : NULL;
        /* One that is under way may yet fail, or wait long for a lock. */
        if (!latest || !latest->measured || !add_user(latest))
            return NULL;
    }
    return if_fresh(latest, FRESHNESS_SAME, cancel);
}

static SharedExport *start(Exports *exports, const char *text, const Caller *caller, GError **error)
{
    guint generation = exports->generation;
    g_autoptr(Path) path = path_parse(text, error);
    g_autoptr(Sighting) sighting = sighting_new(false);
    Content *content = path ? tree_open(exports->tree, path, caller, sighting, error) : NULL;
    if (!content)
        return NULL;
    SharedExport *export = g_new(SharedExport, 1);
    *export =
        (SharedExport){exports, 1, g_strdup(text), g_steal_pointer(&sighting), generation, 0, content, 1};
    return export;
}

SharedExport *exports_use_current(Exports *exports, const char *path, const Caller *caller,
                                  SharedExport *promised, GError **error)
{
    SharedExport *export =
        promised && export_use(promised) ? if_fresh(promised, FRESHNESS_UNTOUCHED, caller->cancel) : NULL;
    export = export ? export : exports_use_if_current(exports, path, caller->cancel);
    return export ? export : start(exports, path, caller, error);
}

ssize_t export_read(SharedExport *export, uint64_t offset, char *to, size_t length, Cancel *cancel,
                    GError **error)
{
    ssize_t got = export->content->read(export->content, offset, to, length, cancel, error);
    uint64_t end = got > 0 ? offset + (uint64_t)got : 0;
    for (uint64_t extent = export->extent; extent < end;)
        if (atomic_compare_exchange_weak(&export->extent, &extent, end))
            break;
    return got;
}

Sighting *export_sighting(const SharedExport *export)
{
    return export->sighting;
}

bool export_version(SharedExport *export, Version *version)
{
    HOLD(&export->exports->lock);
    *version = export->version;
    return export->measured;
}

bool export_measure(SharedExport *export, Version *version, Cancel *cancel, GError **error)
{
    if (export_version(export, version))
        return true;
    if (!digest(export->content, G_MAXINT64, version, cancel, error))
        return false;
    HOLD(&export->exports->lock);
    if (!export->measured) {
        File *file = file_at(export->exports, export->path);
        /* A second more at least, or rsync would pass over a table that changed twice within one. */
        version->modified = MAX(time(NULL), file->version.modified + 1);
        if (!file->version.modified || !version_same(&file->version, version))
            file->version = *version;
        file->latest = export;
        export->version = file->version;
        export->measured = true;
    }
    *version = export->version;
    return true;
}

bool export_agrees(SharedExport *export, SharedExport *earlier, bool *agrees, Cancel *cancel, GError **error)
{
    Version then, now;
    if ((*agrees = export == earlier))
        return true;
    g_autoptr(SharedExport) used = export_use(earlier) ? earlier : NULL;
    if (used && !export_measure(used, &then, cancel, error))
        return false;
    if (!(export_version(earlier, &then) ? export_measure(export, &now, cancel, error)
                                         : digest(export->content, then.size, &now, cancel, error)))
        return false;
    *agrees = version_same(&then, &now);
    return true;
}
