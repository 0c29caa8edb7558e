/* Starting, finding and ending journals. */
#include "catalog/listing.h"
#include "catalog/path.h"
#include "journals/internal.h"

#define SHELF OWN_NAME_PREFIX "journals"

char *journal_folder_name(const TableName *table)
{
    g_autofree char *encoded = name_encode(table->schema);
    g_autofree char *name = name_encode(table->name);
    GString *folder = g_string_new(encoded);
    g_string_replace(folder, ".", "%2E", 0);
    g_string_append_printf(folder, ".%s", name);
    return g_string_free(folder, false);
}

bool journal_folder_parse(const char *name, TableName *table)
{
    const char *dot = strchr(name, '.');
    if (!dot || dot == name || !dot[1])
        return false;
    *table = (TableName){g_uri_unescape_segment(name, dot, NULL), g_uri_unescape_string(dot + 1, NULL)};
    g_autofree char *again = table->schema && table->name ? journal_folder_name(table) : NULL;
    return g_strcmp0(again, name) == 0;
}

static bool begin(Lease *lease, Source *source, bool writing, Cancel *cancel, GError **error)
{
    size_t count = 1;
    if (!driver_check_has(source->driver, source->driver->journaler, "journals", error))
        return false;
    if (!writing)
        return source_borrow(source, BORROW_BRIEFLY, cancel, NULL, lease, error) &&
               source->driver->begin_read(&lease->db, &count, NULL, 0, source->options, error);
    return source_check_writable(source, error) &&
           source_borrow(source, BORROW_BULK, cancel, NULL, lease, error) &&
           source->driver->begin_write(lease->db, source->options, error);
}

char **journals_list(Source *source, Cancel *cancel, GError **error)
{
    g_auto(Lease) lease = {0};
    g_auto(GStrv) schemas =
        begin(&lease, source, false, cancel, error) ? source->driver->list_schemas(lease.db, error) : NULL;
    g_autoptr(GStrvBuilder) folders = g_strv_builder_new();
    for (char **schema = schemas; schemas && *schema; schema++) {
        g_autoptr(GError) cause = NULL;
        if (!source->driver->savepoint(lease.db, SAVEPOINT_SET, error))
            return NULL;
        g_autoptr(Answer) marks =
            bookmarks_list(&(Bookmarks){lease.db, SHELF, &(TableName){*schema}}, &cause);
        /* The journals of other roles are not ours to list. */
        if (!marks && error_code(cause) != EACCES) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return NULL;
        }
        if (!source->driver->savepoint(lease.db, SAVEPOINT_UNDO, error))
            return NULL;
        for (size_t i = 0; marks && i < marks->count; i++) {
            g_autofree char *name =
                journal_folder_name(&(TableName){*schema, (char *)answer_text(marks, i, BOOKMARK_TABLE)});
            if (strcmp(answer_text(marks, i, BOOKMARK_OWNER), NO_SUBSCRIBER) == 0)
                g_strv_builder_add(folders, name);
        }
    }
    return schemas ? g_strv_builder_end(folders) : NULL;
}

static char *digest_fit(const Journal *journal, GError **error)
{
    g_autofree char *fit =
        journal->journaler->describe_fit(journal->db, journal->table, &journal->log, error);
    g_autofree char *key = journal->table->shape->key ? sql_format("%L", journal->table->shape->key) : NULL;
    return fit ? bookmark_digest(PARAMETERS(fit, key)) : NULL;
}

bool journal_look(Journal *journal, Connection *db, const TableName *table, GError **error)
{
    g_autofree char *digest = bookmark_digest(PARAMETERS(table->name));
    *journal = (Journal){journal->lease,
                         db,
                         db->driver->journaler,
                         {db, SHELF, table},
                         {g_strdup(table->schema), g_strconcat(OWN_NAME_PREFIX "log_", digest, NULL)}};
    g_autoptr(Table) log = NULL;
    if (!bookmark_read(&journal->marks, NO_SUBSCRIBER, &journal->installed, error) ||
        !db_find_table(db, table, &journal->table, error) || !db_find_table(db, &journal->log, &log, error))
        return false;
    if (!journal->installed || !journal->table || !log)
        return true;
    g_autofree char *fit = digest_fit(journal, error);
    journal->fits = g_strcmp0(fit, journal->installed) == 0;
    return fit != NULL;
}

bool journal_open(Journal *journal, const Relation *table, bool writing, Cancel *cancel, GError **error)
{
    return begin(&journal->lease, table->source, writing, cancel, error) &&
           journal_look(journal, journal->lease.db, &table->table, error) &&
           (journal->installed ||
            fail(error, ENOENT, "table \"%s\" has no journal; start one with mkdir in %s/" JOURNALS_FOLDER,
                 table->table.name, table->source->name));
}

void journal_clear(Journal *journal)
{
    lease_return(&journal->lease);
    table_name_clear(&journal->log);
    g_free(journal->installed);
    table_free(journal->table);
    *journal = (Journal){0};
}

bool journal_install(Journal *journal, GError **error)
{
    const Table *table = journal->table;
    const char *name = journal->marks.table->name;
    if (!table)
        return fail(error, ENOENT,
                    "there is no table \"%s\" to keep a journal of; if it was dropped or renamed, rmdir its "
                    "journal, and write a dot in a schema's name as %%2E",
                    name);
    if (table->kind == TABLE_VIEW || !table->shape->key)
        return fail(error, ERROR_DATA,
                    "a journal knows rows by their primary key, and \"%s\" has none; add one, or copy the "
                    "table with cursor= or mode=sync",
                    name);
    if (!journal->db->driver->lock_table(journal->db, &table->name, MODE_UPSERT, error) ||
        !journal->journaler->remove(journal->db, &journal->log, error) ||
        !journal->journaler->install(journal->db, table, &journal->log, error))
        return false;
    g_autofree char *fit = digest_fit(journal, error);
    return fit && bookmark_write(&journal->marks, NO_SUBSCRIBER, fit, error);
}

bool journal_start(const Relation *table, Cancel *cancel, GError **error)
{
    g_auto(Journal) journal = {0};
    return begin(&journal.lease, table->source, true, cancel, error) &&
           journal_look(&journal, journal.lease.db, &table->table, error) &&
           (!journal.installed || fail(error, EEXIST, "the table has a journal already")) &&
           journal_install(&journal, error) && journal.db->driver->commit(journal.db, error);
}

bool journal_stop(const Relation *table, Cancel *cancel, GError **error)
{
    g_auto(Journal) journal = {0};
    return journal_open(&journal, table, true, cancel, error) &&
           journal.journaler->remove(journal.db, &journal.log, error) &&
           bookmark_remove(&journal.marks, NULL, error) && journal.db->driver->commit(journal.db, error);
}

char *journal_changes_query(const Relation *table, Cancel *cancel, GError **error)
{
    g_auto(Journal) journal = {0};
    if (!journal_open(&journal, table, false, cancel, error))
        return NULL;
    return journal.fits ? journal.journaler->select_changes(journal.table, &journal.log)
                        : fail_null(error, ESTALE,
                                    "the table has been altered, replaced or dropped, so its journal is not "
                                    "whole; run a job that subscribes to it, or rmdir and mkdir it");
}
