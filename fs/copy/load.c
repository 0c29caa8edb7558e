#include "copy/load.h"

#include "catalog/listing.h"
#include "copy/create.h"
#include "copy/mapping.h"
#include "copy/reading.h"
#include "copy/write.h"
#include "steps/fingerprint.h"

typedef struct {
    const LoadRequest *request;
    LoadResult *result;
    const DatabaseDriver *driver;
    Lease lease;
    Table *proposal; /* for a table that is missing */
    Table *table;    /* as it is in the transaction */
    LoadMode mode;
    WriteResult written;
} Load;

static void load_clear(Load *load)
{
    lease_return(&load->lease);
    table_free(load->proposal);
    table_free(load->table);
    blame_clear(&load->written.blame);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Load, load_clear)

/* A load never queues for one connection while it holds another: the feed is drained first. */
static bool borrow(Load *load, GError **error)
{
    const LoadRequest *request = load->request;
    Source *source = request->target->source;
    Feed *feed = request->feed;
    if (feed->db &&
        source_borrow(source, BORROW_BULK | BORROW_IF_FREE, request->cancel, request->notes, &load->lease,
                      NULL) &&
        !could_deadlock(feed->db, load->lease.db) && !request->options->max_errors)
        return true;
    lease_return(&load->lease);
    return (!feed->db || feed->drain(feed, error)) &&
           source_borrow(source, BORROW_BULK, request->cancel, request->notes, &load->lease, error);
}

static bool describe(Load *load, GError **error)
{
    table_free(load->table);
    load->table = load->driver->describe(load->lease.db, &load->request->target->table, error);
    return load->table != NULL;
}

/* Begins the transaction, and describes the table if there is one. */
static bool begin(Load *load, GError **error)
{
    g_autoptr(GError) missing = NULL;
    if (!borrow(load, error) || !load->driver->begin_write(load->lease.db, load->request->options, error))
        return false;
    if (describe(load, &missing) || error_code(missing) == ENOENT)
        return true;
    g_propagate_error(error, g_steal_pointer(&missing));
    return false;
}

static bool propose(Load *load, GError **error)
{
    const LoadRequest *request = load->request;
    if (request->is_partial)
        return fail(error, ENOENT, "the table is gone, and " APPEND_NEVER_CREATES);
    if (!request->options->create)
        return fail(
            error, ENOENT,
            "there is no such table, and create=no forbids making it; check the name, or set create=yes");
    /* This may read a whole file, so nothing is held meanwhile. */
    lease_return(&load->lease);
    load->proposal = request->feed->propose(request->feed, load->driver, error);
    return load->proposal &&
           definition_adapt(load->proposal, &request->target->table, load->driver, request->options, error) &&
           definition_suit_mode(load->proposal, request->mode, request->options, error);
}

static bool lock_existing(Load *load, GError **error)
{
    if (load->table->kind == TABLE_VIEW)
        return fail(error, EROFS, "a view is read-only; write to the tables behind it");
    return load->driver->lock_table(load->lease.db, &load->table->name, load->mode, error) &&
           describe(load, error);
}

/* Leaves the transaction with a table that is locked or newly made. */
static bool prepare_table(Load *load, GError **error)
{
    if (!begin(load, error) || (!load->table && !(propose(load, error) && begin(load, error))))
        return false;
    if (load->table)
        return lock_existing(load, error);
    g_autoptr(GError) refused = NULL;
    if (load->driver->create_table(load->lease.db, load->proposal, &refused)) {
        load->result->created = true;
        return describe(load, error);
    }
    /* Another writer may have made it first. */
    lease_return(&load->lease);
    if (begin(load, NULL) && load->table)
        return lock_existing(load, error);
    g_propagate_error(error, g_steal_pointer(&refused));
    return false;
}

static bool take_fingerprint(Load *load, uint64_t *fingerprint, GError **error)
{
    _Atomic uint64_t sum = 0;
    Selection selection = selection_of_table(load->table);
    g_autoptr(RowSource) rows = load->driver->read(load->lease.db, &selection, NULL, error);
    g_autoptr(RowStep) step = fingerprint_step_new(&sum);
    Pump pump = {rows, {step}, NULL, pump_usual_helpers(), load->request->cancel};
    bool done = rows && pump_run(&pump, error);
    *fingerprint = sum;
    return done;
}

static bool check_unchanged(Load *load, bool *unchanged, GError **error)
{
    uint64_t fingerprint;
    if (!load->request->seen || load->result->created)
        return true;
    if (!take_fingerprint(load, &fingerprint, error))
        return false;
    *unchanged = fingerprint == *load->request->seen;
    return *unchanged || !mode_mirrors(load->mode) || load->request->is_partial ||
           fail(error, ESTALE,
                "someone else has changed the table since this program read it, and saving would erase that; "
                "read it again and redo the change");
}

static TableWrite plan_write(const Load *load)
{
    const LoadRequest *request = load->request;
    TableWrite write = {
        load->table,     load->mode,     request->options, request->feed,
        request->cancel, request->notes, request->rejects, .terms.is_partial = request->is_partial};
    if (load->result->created && load->table)
        write_aim_at_new_table(&write, load->table, load->proposal, load->driver);
    return write;
}

static bool write_rows(Load *load, GError **error)
{
    TableWrite write = plan_write(load);
    bool done = table_write(load->lease.db, &write, &load->written, error);
    load->result->rows = load->written.rows;
    load->result->rejected = load->written.rejected;
    load->result->changes = load->written.changes;
    return done;
}

static bool run_transaction(Load *load, GError **error)
{
    bool unchanged = false;
    uint64_t fingerprint = 0;
    if (!prepare_table(load, error) || !check_unchanged(load, &unchanged, error) || !write_rows(load, error))
        return false;
    Connection *db = load->lease.db;
    if ((load->result->created &&
         !load->driver->create_indexes(db, load->proposal, &load->written.blame, error)) ||
        (unchanged && !take_fingerprint(load, &fingerprint, error)) ||
        !cancel_check(load->request->cancel, error) || !load->driver->commit(db, error))
        return false;
    if (unchanged)
        *load->request->seen = fingerprint;
    return true;
}

static bool accept_empty_file(Load *load, GError **error)
{
    TableWrite write = plan_write(load);
    *load->result = (LoadResult){.empty = true};
    return write_accept_empty_file(load->lease.db, &write, error);
}

bool load_table(const LoadRequest *request, LoadResult *result, GError **error)
{
    *result = (LoadResult){0};
    Source *source = request->target->source;
    g_auto(Load) load = {request, result, source->driver, .mode = request->mode};
    g_autoptr(GError) failure = NULL;
    if (!source_check_writable(source, error))
        return false;
    bool done = run_transaction(&load, &failure);
    if (result->created)
        listings_expire(source);
    if (done)
        return true;
    if (error_code(failure) == ENODATA)
        return accept_empty_file(&load, error);
    lease_return(&load.lease);
    TableWrite write = plan_write(&load);
    write_name_blamed_line(&write, source->driver, &load.written, &failure);
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}
