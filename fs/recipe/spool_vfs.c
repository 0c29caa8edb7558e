/* SQLite's temporary files as spools. Nobody else can open them, so they need no lock and no sync. */
#include "recipe/workbench.h"

#define JULIAN_EPOCH_MS INT64_C(210866760000000)

typedef struct {
    sqlite3_file file;
    Workbench *bench;
    Spool *spool;
} SpoolFile;

static GError **fresh_error(Workbench *bench)
{
    g_clear_error(&bench->error);
    return &bench->error;
}

static int close_file(sqlite3_file *file)
{
    spool_free(((SpoolFile *)file)->spool);
    return SQLITE_OK;
}

static int read_file(sqlite3_file *file, void *to, int length, sqlite3_int64 offset)
{
    SpoolFile *self = (SpoolFile *)file;
    ssize_t got = spool_read(self->spool, (uint64_t)offset, to, (size_t)length,
                             self->bench->error ? NULL : &self->bench->error);
    if (got < 0)
        return SQLITE_IOERR_READ;
    memset((char *)to + got, 0, (size_t)(length - got));
    return got < length ? SQLITE_IOERR_SHORT_READ : SQLITE_OK;
}

static int write_file(sqlite3_file *file, const void *bytes, int length, sqlite3_int64 offset)
{
    SpoolFile *self = (SpoolFile *)file;
    GError *error = NULL;
    if (spool_write(self->spool, (uint64_t)offset, bytes, (size_t)length, &error))
        return SQLITE_OK;
    *fresh_error(self->bench) = error;
    return SQLITE_IOERR_WRITE;
}

static int truncate_file(sqlite3_file *file, sqlite3_int64 length)
{
    return spool_resize(((SpoolFile *)file)->spool, (uint64_t)length, NULL) ? SQLITE_OK
                                                                            : SQLITE_IOERR_TRUNCATE;
}

static int measure_file(sqlite3_file *file, sqlite3_int64 *length)
{
    *length = (sqlite3_int64)((SpoolFile *)file)->spool->length;
    return SQLITE_OK;
}

static int do_nothing(G_GNUC_UNUSED sqlite3_file *file, G_GNUC_UNUSED int how)
{
    return SQLITE_OK;
}

static int control_file(G_GNUC_UNUSED sqlite3_file *file, G_GNUC_UNUSED int what,
                        G_GNUC_UNUSED void *argument)
{
    return SQLITE_NOTFOUND;
}

static int promise_nothing(G_GNUC_UNUSED sqlite3_file *file)
{
    return 0;
}

static int open_file(sqlite3_vfs *vfs, G_GNUC_UNUSED const char *name, sqlite3_file *file, int flags,
                     int *granted)
{
    static const sqlite3_io_methods METHODS = {
        1,          close_file, read_file, write_file,   truncate_file,   do_nothing,     measure_file,
        do_nothing, do_nothing, NULL,      control_file, promise_nothing, promise_nothing};
    Workbench *bench = (Workbench *)vfs;
    Spool *spool = spool_new(bench->recipe->spools, fresh_error(bench));
    *(SpoolFile *)file = (SpoolFile){{spool ? &METHODS : NULL}, bench, spool};
    if (granted)
        *granted = flags;
    return spool ? SQLITE_OK : SQLITE_CANTOPEN;
}

static int tell_time(sqlite3_vfs *vfs, sqlite3_int64 *julian_ms)
{
    *julian_ms = JULIAN_EPOCH_MS + ((Workbench *)vfs)->recipe->now / 1000;
    return SQLITE_OK;
}

void workbench_fill_vfs(Workbench *bench)
{
    const sqlite3_vfs *usual = sqlite3_vfs_find(NULL);
    g_snprintf(bench->name, sizeof bench->name, "spoolfs-%p", (void *)bench);
    bench->vfs = (sqlite3_vfs){2,
                               sizeof(SpoolFile),
                               usual->mxPathname,
                               .zName = bench->name,
                               .xOpen = open_file,
                               .xRandomness = usual->xRandomness,
                               .xSleep = usual->xSleep,
                               .xCurrentTimeInt64 = tell_time};
}
