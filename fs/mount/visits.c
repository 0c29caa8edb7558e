/* Two things are kept for a visit. Its promises say which export the next open gets: the one whose size was
 * told. Its basis is the export that a read from the middle must agree with. The first gives a reader one
 * version where it can, and the second turns every other case into an error. */
#include "mount/visits.h"

#include "mount/draft.h"

#define REMEDY "; run the whole read again, or copy it with cp first"

enum { MAX_PATHS = 4096, MAX_ANCESTORS = 16, PAGE_BYTES = 4096 };

/* Long enough for the next command of a script, and for visits_expire to ask for more. */
#define BRIEFLY (2 * G_TIME_SPAN_SECOND)

/* The longest pause between stats that may still count as one. */
#define WITHIN_BURST (5 * G_TIME_SPAN_SECOND)

typedef struct {
    pid_t thread; /* that was told the size */
    bool opened;
} Promise;

typedef struct {
    Process process;
    char *identity;
    bool is_derived; /* from other files, as a view is */
    size_t passes;   /* and stats that are under way */
    size_t unclosed; /* of those passes */
    gint64 until;    /* when its promises lapse */

    SharedExport *export; /* the last that it was given */
    Ranges *read;         /* of that */
    uint64_t end;         /* of that; UINT64_MAX until it is known */
    bool ranged;          /* some open began in the middle of it */
    bool saw_end;         /* some open met its end, and did not merely fill a buffer with it */
    GArray *promises;
    bool stat_failed;

    /* The thread that plans the reading. Spark's only hands the size on, and its workers ask again. */
    Promise planner;
    uint64_t told;  /* the size that the planner has; or 0 */
    bool just_told; /* nothing was opened since the last stat */
    bool wavered;   /* two sizes were told with no open between */
    gint64 burst_until;
    bool was_refused; /* so it does read in parts, and is held to a version more firmly from now on */

    SharedExport *basis;
    bool sized;      /* the size of the basis was asked for, to be used in other opens */
    bool unfinished; /* a part of the basis has been read, and a part has not */
    bool lacks_start;
    bool restarts; /* the planner has asked again, so a read from the start begins anew */
    uint64_t tail; /* where the last open began, if it was alone and went on to the end; or 0 */
} Visit;

struct Visits {
    Exports *exports;
    gint64 keep;
    pthread_mutex_t lock; /* guards the rest, and every Visit and Pass; taken before that of the exports */
    GHashTable *by_path;  /* arrays of Visit */
};

struct Pass {
    Visits *visits;
    Visit *visit;
    SharedExport *export;
    uint64_t stale_size; /* one that the reader may have from an earlier export; or 0 */
    bool must_reach_end; /* nothing has been read by that size, so it is likely to be in use */
    bool is_planners;
    bool admitted, jumped;
    bool closed, summed_up;
    uint64_t first, solid, last; /* where it began, how far it read from 0, and the furthest it read */
    bool saw_end;
};

static void visit_free(void *pointer)
{
    Visit *visit = pointer;
    export_unref(visit->export);
    export_unref(visit->basis);
    g_array_unref(visit->read);
    g_array_unref(visit->promises);
    g_free(visit->identity);
    g_free(visit);
}

Visits *visits_new(Exports *exports, gint64 keep)
{
    Visits *visits = g_new(Visits, 1);
    *visits =
        (Visits){exports, keep, PTHREAD_MUTEX_INITIALIZER,
                 g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref)};
    return visits;
}

void visits_free(Visits *visits)
{
    g_hash_table_unref(visits->by_path);
    g_free(visits);
}

static bool is_live(const Visit *visit)
{
    return g_get_monotonic_time() < visit->until;
}

static bool is_whole(const Visit *visit)
{
    return ranges_solid_length(visit->read) >= visit->end;
}

/* A small file fits a buffer, so its first range may have brought all of it. */
static bool is_finished(const Visit *visit)
{
    return is_whole(visit) && visit->saw_end;
}

static void set_basis(Visit *visit, SharedExport *export, bool sized)
{
    export_ref(export);
    export_unref(visit->basis);
    visit->basis = export;
    visit->sized = sized;
    visit->unfinished = visit->lacks_start = visit->restarts = false;
    visit->tail = 0;
}

static bool are_alike(SharedExport *one, SharedExport *other)
{
    Version a, b;
    return one == other ||
           (one && other && export_version(one, &a) && export_version(other, &b) && version_same(&a, &b));
}

static void give(Visit *visit, SharedExport *export)
{
    Version version;
    if (!are_alike(visit->export, export)) {
        ranges_cut(visit->read, 0);
        g_array_set_size(visit->promises, 0);
        visit->ranged = visit->saw_end = false;
    }
    visit->end = export_version(export, &version) ? version.size : UINT64_MAX;
    export_ref(export);
    export_unref(visit->export);
    visit->export = export;
}

static bool awaits_open(const Visit *visit, pid_t except)
{
    for (guint i = 0; i < visit->promises->len; i++) {
        const Promise *promise = &g_array_index(visit->promises, Promise, i);
        if (!promise->opened && promise->thread != except)
            return true;
    }
    return false;
}

typedef struct {
    bool is_crowded;
    bool pending;
} Sweep;

static gboolean sweep_path(G_GNUC_UNUSED void *path, void *array, void *context)
{
    GPtrArray *all = array;
    Sweep *sweep = context;
    for (guint i = all->len; i-- > 0;) {
        const Visit *visit = all->pdata[i];
        bool may_return = !visit->process.id || id_exists(visit->process.id);
        sweep->pending |= is_live(visit);
        if (is_live(visit) && may_return && visit->promises->len &&
            (awaits_open(visit, -1) || !is_finished(visit)))
            export_keep(visit->export, BRIEFLY);
        if (!visit->passes && !is_live(visit) && (!visit->sized || !may_return || sweep->is_crowded))
            g_ptr_array_remove_index(all, i);
    }
    return !all->len;
}

bool visits_expire(Visits *visits)
{
    HOLD(&visits->lock);
    Sweep sweep = {g_hash_table_size(visits->by_path) > MAX_PATHS};
    g_hash_table_foreach_remove(visits->by_path, sweep_path, &sweep);
    return sweep.pending;
}

/* A process that cannot be seen has the id 0, so all of those are taken for one. */
static Visit *find_own(const GPtrArray *all, const Process *process)
{
    for (guint i = 0; i < all->len; i++) {
        Visit *visit = all->pdata[i];
        if (visit->process.id == process->id && visit->process.born == process->born)
            return visit;
    }
    return NULL;
}

static bool may_hand_down(const Visit *visit)
{
    return visit->sized && (is_live(visit) || visit->ranged);
}

/* The process, and then its ancestors. Reading /proc can wait for a process that waits for this mount, so it
 * is done with no lock held. */
static GArray *trace_line(const Process *process, bool with_ancestors)
{
    GArray *line = g_array_new(false, false, sizeof(Process));
    Process above = *process;
    g_array_append_val(line, above);
    while (with_ancestors && line->len <= MAX_ANCESTORS && above.parent &&
           (above = process_of(above.parent)).id)
        g_array_append_val(line, above);
    return line;
}

static bool may_inherit(Visits *visits, const Visitor *visitor)
{
    HOLD(&visits->lock);
    const GPtrArray *all = g_hash_table_lookup(visits->by_path, visitor->path);
    for (guint i = 0; all && i < all->len; i++)
        if (may_hand_down(all->pdata[i]))
            return !find_own(all, &visitor->process);
    return false;
}

/* The visit from which a process may have the size: an ancestor's, or that of a `stat` that one has run. */
static Visit *find_inherited(const GPtrArray *all, const GArray *line, bool *is_ancestors)
{
    for (guint generation = 1; generation < line->len; generation++) {
        const Process *above = &g_array_index(line, Process, generation);
        Visit *visit = find_own(all, above);
        if ((*is_ancestors = visit && may_hand_down(visit)))
            return visit;
        for (guint i = all->len; i-- > 0;) {
            visit = all->pdata[i];
            if (visit->process.parent == above->id && may_hand_down(visit) && !visit->planner.opened &&
                !id_exists(visit->process.id))
                return visit;
        }
    }
    return NULL;
}

/* Counts a pass, which keeps the visit. */
static Visit *enter(Visits *visits, const Visitor *visitor, const GArray *line, bool may_join)
{
    GPtrArray *all = g_hash_table_lookup(visits->by_path, visitor->path);
    if (!all)
        g_hash_table_insert(visits->by_path, g_strdup(visitor->path),
                            all = g_ptr_array_new_with_free_func(visit_free));
    bool is_ancestors = false;
    Visit *visit = find_own(all, &visitor->process);
    Visit *inherited = visit ? NULL : find_inherited(all, line, &is_ancestors);
    if (inherited && is_ancestors && may_join)
        visit = inherited;
    if (!visit) {
        visit = g_new(Visit, 1);
        *visit = (Visit){visitor->process,          g_strdup(visitor->entry->identity),
                         !visitor->entry->writable, .read = ranges_new(),
                         .end = UINT64_MAX,         .promises = g_array_new(false, false, sizeof(Promise))};
        g_ptr_array_add(all, visit);
    }
    if (inherited && visit != inherited) {
        set_basis(visit, inherited->basis, true);
        visit->unfinished = true;
    }
    if (!is_live(visit))
        g_array_set_size(visit->promises, 0);
    /* After a long pause, only those who work for the planner can be in the middle of something. */
    if (!is_live(visit) && !visit->passes && !inherited &&
        (!visit->sized || visitor->thread == visit->planner.thread))
        set_basis(visit, NULL, false);
    visit->passes++;
    return visit;
}

static Promise *promise_to(const Visit *visit, pid_t thread)
{
    for (guint i = 0; i < visit->promises->len; i++)
        if (g_array_index(visit->promises, Promise, i).thread == thread)
            return &g_array_index(visit->promises, Promise, i);
    return NULL;
}

/* Whether a stat is part of a reading that is under way, and not the start of the next. */
static bool is_midway(const Visit *visit, pid_t thread)
{
    /* zstd opens a file, and then asks its size by name. */
    if (visit->export && visit->unclosed && !visit->read->len)
        return true;
    if (visit->promises->len && visit->just_told && g_get_monotonic_time() < visit->burst_until)
        return true;
    return visit->promises->len && thread != visit->planner.thread &&
           (awaits_open(visit, thread) || (visit->ranged && !is_whole(visit)));
}

static bool may_plan(const Visit *visit, pid_t thread)
{
    return thread == visit->planner.thread || visit->planner.opened || !id_exists(visit->planner.thread);
}

static void promise(Visits *visits, Visit *visit, pid_t thread, SharedExport *export, bool midway)
{
    Version version;
    export_version(export, &version);
    if (!midway) {
        visit->wavered = visit->just_told && is_live(visit) && (visit->wavered || version.size != visit->end);
        visit->just_told = true;
    }
    give(visit, export);
    if (!promise_to(visit, thread))
        g_array_append_val(visit->promises, ((Promise){thread}));
    promise_to(visit, thread)->opened = false;
    if (!midway || !is_live(visit))
        visit->until = g_get_monotonic_time() + visits->keep;
    if (midway || !may_plan(visit, thread))
        return;
    visit->planner = (Promise){thread};
    visit->told = version.size;
    if (!visit->basis || !visit->unfinished)
        set_basis(visit, export, true);
    visit->sized = true;
    visit->restarts = visit->basis != export;
}

bool visits_measure_alone(Visits *visits, const Visitor *visitor, Version *version, GError **error)
{
    g_autoptr(SharedExport) export =
        exports_use_current(visits->exports, visitor->path, visitor->caller, NULL, error);
    if (!export || !export_measure(export, version, visitor->caller->cancel, error))
        return false;
    export_keep(export, visits->keep);
    return true;
}

bool visits_measure(Visits *visits, const Visitor *visitor, Version *version, GError **error)
{
    Visit *visit;
    SharedExport *last;
    bool midway, promised;
    g_autoptr(GArray) line = trace_line(&visitor->process, may_inherit(visits, visitor));
    {
        HOLD(&visits->lock);
        visit = enter(visits, visitor, line, false);
        last = export_ref(visit->export);
        midway = is_midway(visit, visitor->thread);
        promised = visit->promises->len && (visit->just_told || !is_whole(visit));
    }
    g_autoptr(SharedExport) export = midway && export_use(last) ? last : NULL;
    if (!export && !(midway && export_version(last, version))) {
        midway = false;
        export = exports_use_current(visits->exports, visitor->path, visitor->caller, promised ? last : NULL,
                                     error);
    }
    bool known = export ? export_measure(export, version, visitor->caller->cancel, error) : midway;
    if (export)
        export_keep(export, BRIEFLY);
    HOLD(&visits->lock);
    /* Where others commit all the time, or a source cannot tell, each stat is an export of its own. */
    if ((visitor->process.habits & PROGRAM_ASKS_OFTEN) || visit->was_refused)
        visit->burst_until = g_get_monotonic_time() + WITHIN_BURST;
    visit->stat_failed = !known && error_code(*error) != EACCES;
    if (!known)
        visit->until = g_get_monotonic_time() + visits->keep;
    if (known)
        promise(visits, visit, visitor->thread, export ? export : last, midway);
    visit->passes--;
    export_unref(last);
    return known;
}

/* Whether the open is to get the export whose size was told. The planner may have changed the table since its
 * last open, so it is held only while it reads ranges. If it only then turns out to, it is refused. */
static bool is_owed(const Visit *visit, pid_t thread)
{
    const Promise *own = promise_to(visit, thread);
    if (!visit->promises->len || awaits_open(visit, thread))
        return visit->promises->len > 0;
    if (thread != visit->planner.thread)
        return !is_finished(visit) || visit->was_refused;
    return !is_finished(visit) && ((own && !own->opened) ||
                                   (visit->ranged && !visit->tail && !is_whole(visit)) || visit->was_refused);
}

static void note_open(Visit *visit, pid_t thread)
{
    const Promise *own = promise_to(visit, thread);
    /* A thread that did not ask opens for those that did, as in Node's pool. */
    for (guint i = 0; i < visit->promises->len; i++) {
        Promise *promise = &g_array_index(visit->promises, Promise, i);
        promise->opened |= !own || promise == own;
    }
    visit->planner.opened |= (!own && visit->promises->len) || thread == visit->planner.thread;
    visit->just_told = false;
}

/* An open gives EIO, since on ESTALE the kernel would try it again, unknown to the program. */
static bool refuse_change(int code, GError **error)
{
    return fail(error, code,
                "the table changed while this program was reading it in several parts, and they would not "
                "fit together" REMEDY);
}

static SharedExport *use_promised(Visits *visits, const Visitor *visitor, SharedExport *promised,
                                  GError **error)
{
    if (export_use(promised))
        return promised;
    bool agrees;
    g_autoptr(SharedExport) export =
        exports_use_current(visits->exports, visitor->path, visitor->caller, NULL, error);
    if (!export || !export_agrees(export, promised, &agrees, visitor->caller->cancel, error))
        return NULL;
    return agrees ? g_steal_pointer(&export)
                  : fail_null(error, EIO,
                              "the table has changed since this program asked for its size, and there was no "
                              "room to keep that export; raise --max-spool, or copy it with cp first");
}

SharedExport *visits_open(Visits *visits, const Visitor *visitor, Pass **pass, GError **error)
{
    Pass opened = {visits};
    SharedExport *promised, *unfinished;
    bool in_doubt;
    g_autoptr(GArray) line = trace_line(&visitor->process, may_inherit(visits, visitor));
    {
        HOLD(&visits->lock);
        Visit *visit = opened.visit = enter(visits, visitor, line, true);
        /* The planner goes by the last size that it heard. Which one it handed to others cannot be known. */
        in_doubt = visit->wavered && is_live(visit) && visitor->thread != visit->planner.thread &&
                   visitor->process.id == visit->process.id;
        visit->was_refused |= in_doubt;
        opened.stale_size = visit->told;
        opened.must_reach_end = !visit->planner.opened || (visit->promises->len && !is_whole(visit));
        opened.is_planners = visitor->thread == visit->planner.thread;
        promised = is_owed(visit, visitor->thread) ? export_ref(visit->export) : NULL;
        unfinished = visit->promises->len && !is_whole(visit) ? export_ref(visit->export) : NULL;
        note_open(visit, visitor->thread);
    }
    if (in_doubt)
        refuse_change(EIO, error);
    else if (promised)
        opened.export = use_promised(visits, visitor, promised, error);
    else
        opened.export =
            exports_use_current(visits->exports, visitor->path, visitor->caller, unfinished, error);
    HOLD(&visits->lock);
    Visit *visit = opened.visit;
    if (opened.export && (!promised || are_alike(promised, visit->export)))
        give(visit, opened.export);
    if (opened.export && !promised && opened.export != unfinished)
        g_array_set_size(visit->promises, 0);
    if (opened.export && !visit->basis)
        set_basis(visit, opened.export, false);
    export_unref(promised);
    export_unref(unfinished);
    visit->passes -= !opened.export;
    visit->unclosed += opened.export != NULL;
    *pass = opened.export ? g_memdup2(&opened, sizeof opened) : NULL;
    return opened.export;
}

bool visits_await_child(Visits *visits, const Visitor *visitor)
{
    g_autoptr(GArray) line = trace_line(&visitor->process, may_inherit(visits, visitor));
    HOLD(&visits->lock);
    const GPtrArray *all = g_hash_table_lookup(visits->by_path, visitor->path);
    bool is_ancestors = false;
    const Visit *visit = all ? find_inherited(all, line, &is_ancestors) : NULL;
    return is_ancestors && is_live(visit) && visit->promises->len && !is_finished(visit);
}

static bool has_failed_stat(Visits *visits, const char *path, const Process *process)
{
    HOLD(&visits->lock);
    const GPtrArray *all = g_hash_table_lookup(visits->by_path, path);
    for (guint i = 0; all && i < all->len; i++) {
        const Visit *visit = all->pdata[i];
        if (visit->stat_failed && is_live(visit) && (!process || process_same(&visit->process, process)))
            return true;
    }
    return false;
}

bool visits_check_replace(Visits *visits, const Process *writer, const char *path, GError **error)
{
    g_autoptr(GArray) line = trace_line(writer, has_failed_stat(visits, path, NULL));
    for (guint i = 0; i < line->len; i++)
        if (has_failed_stat(visits, path, &g_array_index(line, Process, i)))
            return fail(
                error, EIO,
                "this program could not learn the table's size, and may take it to be missing, so it may "
                "not replace it; see .jobs/log for that failure, or write the file with cp");
    return true;
}

static bool has_any(Visits *visits)
{
    HOLD(&visits->lock);
    return g_hash_table_size(visits->by_path) > 0;
}

void visits_hear_write(Visits *visits, const Process *writer, const char *identity)
{
    exports_outdate(visits->exports);
    g_autoptr(GArray) line = trace_line(writer, has_any(visits));
    HOLD(&visits->lock);
    GHashTableIter paths;
    g_hash_table_iter_init(&paths, visits->by_path);
    for (void *all; g_hash_table_iter_next(&paths, NULL, &all);) {
        for (guint i = 0; i < line->len; i++) {
            Visit *visit = find_own(all, &g_array_index(line, Process, i));
            bool is_written = visit && g_strcmp0(visit->identity, identity) == 0;
            if (!visit || (identity && !is_written && !visit->is_derived))
                continue;
            g_array_set_size(visit->promises, 0);
            visit->just_told = visit->wavered = false;
            if (is_written && !visit->unclosed) {
                set_basis(visit, NULL, false);
                visit->told = 0;
            }
        }
    }
}

/* An open that reads from the middle, at once or after a look at the header, is reading a range. */
static void note_range(Pass *pass, uint64_t offset)
{
    Visit *visit = pass->visit;
    if (!visit->sized || (visit->tail && pass->is_planners))
        set_basis(visit, pass->export, visit->sized);
    if (visit->export != pass->export)
        return;
    /* Another round of ranges by the same size, as when Dask computes again. */
    if (visit->sized && !visit->promises->len) {
        ranges_cut(visit->read, pass->solid);
        visit->saw_end = false;
        g_array_append_val(visit->promises, ((Promise){visit->planner.thread, true}));
    }
    /* One that reads the same part again and again must not keep its version for ever. */
    if (!visit->ranged || !ranges_hold(visit->read, offset))
        visit->until = g_get_monotonic_time() + pass->visits->keep;
    visit->ranged = true;
}

/* Judges an open's first read, and its first jump. */
static bool admit(Pass *pass, uint64_t offset, Cancel *cancel, GError **error)
{
    Visit *visit = pass->visit;
    SharedExport *basis;
    bool jumps;
    {
        HOLD(&pass->visits->lock);
        jumps = offset > pass->solid;
        if (pass->jumped || (pass->admitted && !jumps))
            return true;
        /* A program that looks at the end of the file again and again puts nothing together. */
        bool follows = (!visit->sized || pass->is_planners) && visit->tail && offset >= visit->tail;
        basis = (jumps ? !follows : visit->lacks_start) ? export_ref(visit->basis) : NULL;
    }
    bool agrees = true;
    bool known = !basis || export_agrees(pass->export, basis, &agrees, cancel, error);
    export_unref(basis);
    HOLD(&pass->visits->lock);
    if (!known)
        return false;
    visit->lacks_start &= jumps;
    visit->was_refused |= !agrees;
    if (!agrees)
        return refuse_change(ESTALE, error);
    if (jumps)
        note_range(pass, offset);
    else if (visit->restarts)
        set_basis(visit, pass->export, visit->sized);
    pass->first = pass->admitted ? MIN(pass->first, offset) : offset;
    pass->admitted = true;
    pass->jumped |= jumps;
    return true;
}

static bool refuse_cut(GError **error)
{
    return fail(
        error, ESTALE,
        "the table has grown since this program asked for its size, and it read only that much" REMEDY);
}

ssize_t pass_read(Pass *pass, uint64_t offset, char *to, size_t length, Cancel *cancel, GError **error)
{
    /* One byte more tells a file that ends here from one that has grown. */
    char beyond;
    bool may_be_cut = offset + length == pass->stale_size && pass->stale_size % PAGE_BYTES;
    ssize_t more = may_be_cut ? export_read(pass->export, pass->stale_size, &beyond, 1, cancel, error) : 0;
    if (more < 0 || (more && !refuse_cut(error)) || !admit(pass, offset, cancel, error))
        return -1;
    ssize_t got = export_read(pass->export, offset, to, length, cancel, error);
    if (got < 0)
        return -1;
    uint64_t end = offset + (uint64_t)got;
    Version version;
    HOLD(&pass->visits->lock);
    Visit *visit = pass->visit;
    bool measured = export_version(pass->export, &version);
    pass->summed_up = false;
    pass->solid = offset <= pass->solid ? MAX(pass->solid, end) : pass->solid;
    pass->last = got ? MAX(pass->last, end) : pass->last;
    /* A short read does not show it: a buffer takes more than its program wants. */
    pass->saw_end |= !got || (measured && offset + length == version.size);
    if (visit->export != pass->export)
        return got;
    visit->saw_end |= pass->saw_end;
    if (got)
        ranges_add(visit->read, offset, end);
    if (measured || (size_t)got < length)
        visit->end = measured ? version.size : MIN(visit->end, end);
    return got;
}

/* At each close, since the release may come only after the program has opened the file again. */
static void sum_up(Pass *pass)
{
    Visit *visit = pass->visit;
    visit->unclosed -= !pass->closed;
    pass->closed = true;
    if (pass->summed_up)
        return;
    pass->summed_up = true;
    Version version;
    bool measured = export_version(pass->export, &version);
    bool reached_end = pass->admitted && (measured ? pass->last == version.size : pass->saw_end);
    bool read_all = reached_end && pass->solid == pass->last;
    bool is_basis = are_alike(visit->basis, pass->export);
    if (read_all && pass->saw_end && !(visit->sized && (is_basis || !visit->planner.opened))) {
        set_basis(visit, NULL, false);
        visit->told = 0;
    } else if (is_basis && visit->export == pass->export) {
        /* It opened the file only to learn the size. */
        visit->sized |= measured && !pass->admitted;
        visit->unfinished = visit->read->len && !is_whole(visit);
        visit->lacks_start = visit->read->len && !ranges_solid_length(visit->read);
        visit->tail = reached_end && visit->read->len == 1 ? pass->first : 0;
    }
    if (!(read_all && pass->saw_end) && pass->admitted)
        export_keep(pass->export, BRIEFLY);
    if (!visit->promises->len && visit->basis)
        visit->until = g_get_monotonic_time() + pass->visits->keep;
}

bool pass_close(Pass *pass, GError **error)
{
    HOLD(&pass->visits->lock);
    sum_up(pass);
    Version version;
    bool has_grown = export_version(pass->export, &version) ? version.size > pass->stale_size
                                                            : pass->last > pass->stale_size;
    return !pass->must_reach_end || !pass->stale_size || !has_grown || pass->saw_end ||
           pass->last < pass->stale_size || refuse_cut(error);
}

void pass_free(Pass *pass)
{
    if (!pass)
        return;
    HOLD(&pass->visits->lock);
    Visit *visit = pass->visit;
    sum_up(pass);
    if (!--visit->passes && !visit->basis && !visit->promises->len)
        g_clear_pointer(&visit->export, export_unref);
    g_free(pass);
}
