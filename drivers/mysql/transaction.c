/* Beginning and ending transactions. */
#include <poll.h>

#include "driver.h"

enum { FOR_EVER_SECONDS = 31536000 };

static bool begin(Mysql *my, const Options *options, const char *how, GError **error)
{
    my->lock_seconds = options->lock_timeout ? MIN((options->lock_timeout + 999) / 1000, FOR_EVER_SECONDS)
                                             : FOR_EVER_SECONDS;
    my->is_open = true;
    return my_run(my, error,
                  "SET lock_wait_timeout = %I, innodb_lock_wait_timeout = %I, foreign_key_checks = 1, "
                  "unique_checks = 1",
                  my->lock_seconds, my->lock_seconds) &&
           my_run(my, error, "START TRANSACTION %s", how);
}

static void forget_transaction(Mysql *my)
{
    my->has_changed_tables = my->drops_users_table = false;
    my->savepoints = 0;
    g_array_set_size(my->new_tables, 0);
    g_array_set_size(my->deferred, 0);
    g_ptr_array_set_size(my->new_schemas, 0);
    g_ptr_array_set_size(my->drops, 0);
}

bool my_reset(Connection *db)
{
    Mysql *my = my_of(db);
    Cancel *cancel = g_steal_pointer(&db->cancel);
    /* All that a server says to an idle session is goodbye. */
    bool is_usable = !my->is_broken && poll(&(struct pollfd){my->socket, POLLIN}, 1, 0) == 0 &&
                     (!my->is_open || (my_run(my, NULL, "ROLLBACK") && my_discard_new(my, my) &&
                                       my_run(my, NULL, "DO RELEASE_ALL_LOCKS()")));
    Mysql *sweeper =
        !is_usable && (my->new_tables->len || my->new_schemas->len) ? my_connect_beside(my, NULL) : NULL;
    if (sweeper) {
        my_discard_new(sweeper, my);
        my_disconnect(&sweeper->base);
    }
    forget_transaction(my);
    my->is_open = false;
    db->cancel = cancel;
    return is_usable;
}

/* No snapshot can be handed on. But those that are taken while nobody may write to the tables are alike. The
 * lock is taken only if it is free, and is held for a moment. */
static Mysql *hold_still(Mysql *leader, const TableName *tables, size_t count)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    g_autoptr(GHashTable) named = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < count; i++) {
        g_auto(Located) located = my_locate_table(leader, &tables[i]);
        if (g_hash_table_add(named, sql_format("%T", &located.table)))
            sql_append(sql, "%s %T READ", sql->len ? "," : "LOCK TABLES", &located.table);
    }
    Mysql *holder = count ? my_connect_beside(leader, NULL) : NULL;
    if (holder &&
        my_run(holder, NULL,
               "SET autocommit = 0, innodb_table_locks = 1, lock_wait_timeout = 0, innodb_lock_wait_timeout "
               "= 0") &&
        my_run(holder, NULL, "%s", sql->str))
        return holder;
    my_disconnect(holder ? &holder->base : NULL);
    return NULL;
}

bool my_begin_read(Connection **dbs, size_t *count, const TableName *tables, size_t table_count,
                   const Options *options, GError **error)
{
    static const char HOW[] = "WITH CONSISTENT SNAPSHOT, READ ONLY";
    Mysql *holder = *count > 1 ? hold_still(my_of(dbs[0]), tables, table_count) : NULL;
    bool done = begin(my_of(dbs[0]), options, HOW, error);
    size_t joined = 1;
    while (done && holder && joined < *count && begin(my_of(dbs[joined]), options, HOW, NULL))
        joined++;
    *count = holder && my_run(holder, NULL, "UNLOCK TABLES") ? joined : 1;
    my_disconnect(holder ? &holder->base : NULL);
    return done;
}

bool my_begin_write(Connection *db, const Options *options, GError **error)
{
    Mysql *my = my_of(db);
    if (my->is_read_only)
        return fail(error, EROFS, "this source is read-only; mount it writable to change it");
    return begin(my, options, "READ WRITE", error);
}

static bool refuse_mixture(GError **error)
{
    return fail(
        error, ERROR_DATA,
        "this database commits when it makes a table, so one transaction cannot also change others or run "
        "before= and after=; use commit=table without those, or make the tables first");
}

bool my_note_change(Mysql *my, GError **error)
{
    my->has_changed_tables = true;
    return !my->new_tables->len || refuse_mixture(error);
}

bool my_check_may_define(const Mysql *my, GError **error)
{
    return !my->has_changed_tables || refuse_mixture(error);
}

bool my_refuse_engine(const char *engine, const TableName *name, GError **error)
{
    return fail(error, ERROR_DATA,
                "%s has no transactions, so a load that failed would stay half done; run ALTER TABLE %s "
                "ENGINE=InnoDB, or load a new table",
                engine, name->name);
}

/* LOCK TABLES would commit. A named lock keeps our own loads apart, and row locks do the rest. */
bool my_lock_table(Connection *db, const TableName *name, LoadMode mode, GError **error)
{
    Mysql *my = my_of(db);
    g_auto(Located) located = my_locate_table(my, name);
    g_autofree char *engine = NULL, *quoted = sql_format("%T", &located.table);
    if (!my_find_unsafe_engine(my, &located.table, &engine, error))
        return false;
    if (engine)
        return my_refuse_engine(engine, name, error);
    if (!located.is_new && !g_str_has_prefix(name->name, OWN_NAME_PREFIX) && !my_note_change(my, error))
        return false;
    g_autofree char *lock = g_compute_checksum_for_string(G_CHECKSUM_MD5, quoted, -1);
    g_autoptr(Answer) taken =
        mode == MODE_APPEND
            ? NULL
            : my_ask(my, error, "SELECT GET_LOCK('" OWN_NAME_PREFIX "%s', %I)", lock, my->lock_seconds);
    return mode == MODE_APPEND ||
           (taken &&
            (answer_integer(taken, 0, 0) ||
             fail(error, EBUSY, "another load has the table locked; try again, or raise lock_timeout")));
}

/* A savepoint would replace an earlier one of its name. */
bool my_savepoint(Connection *db, SavepointAction action, GError **error)
{
    Mysql *my = my_of(db);
    if (action == SAVEPOINT_SET)
        return my_run(my, error, "SAVEPOINT attempt_%I", (int64_t)++my->savepoints);
    return my_run(my, error, "%s SAVEPOINT attempt_%I", action == SAVEPOINT_UNDO ? "ROLLBACK TO" : "RELEASE",
                  (int64_t)my->savepoints--);
}

static bool settle(Mysql *my, char *sql, GError **error)
{
    if (my_run_text(my, sql, error))
        return true;
    if (my->is_broken) {
        g_clear_error(error);
        error_set(error, ERROR_OUTCOME_UNKNOWN,
                  "contact was lost during the commit, so its outcome is unknown; look at the table, or run "
                  "the job with compare=yes");
    }
    return false;
}

static char *spell_renaming(const Mysql *my)
{
    GString *sql = g_string_new(NULL);
    for (guint i = 0; i < my->new_tables->len; i++) {
        const NewTable *table = &g_array_index(my->new_tables, NewTable, i);
        sql_append(sql, "%s %T TO %T", i ? "," : "RENAME TABLE", &table->hidden, &table->name);
    }
    return g_string_free(sql, false);
}

bool my_commit(Connection *db, GError **error)
{
    Mysql *my = my_of(db);
    if (!my_restore_references(db, error) || !cancel_check(db->cancel, error) ||
        !settle(my, g_strdup("COMMIT AND NO CHAIN NO RELEASE"), error) ||
        (my->new_tables->len && !settle(my, spell_renaming(my), error)))
        return false;
    /* No harm comes of it if one of our own tables stays, for it has been emptied. */
    bool matters = my->drops_users_table, done = true;
    for (guint i = 0; done && i < my->drops->len; i++)
        done = my_run(my, matters ? error : NULL, "%s", (char *)my->drops->pdata[i]) || !matters;
    forget_transaction(my);
    my_run(my, NULL, "DO RELEASE_ALL_LOCKS()");
    return done;
}
