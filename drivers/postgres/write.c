/* A load. Rows go straight into the table where they can, after it is emptied if they replace it. They go
 * through a temporary stage where they must be matched with the table's, or pass its row-level security. */
#include "postgres.h"

typedef struct {
    RowSink base;
    const LoadPlan *plan;
    Load load;
    CopyIn copy;
    Field *fields;
    size_t field_count;
    bool staged;
    char **key;         /* by which staged rows are matched; or NULL */
    bool restricted;    /* row-level security applies */
    int events;         /* those on which triggers fire */
    PGresult *triggers; /* those disabled, or NULL */
    PGresult *indexes;  /* those dropped, or NULL */
} Writer;

static bool choose_fields(Writer *writer, GError **error)
{
    const Shape *shape = writer->plan->shape;
    const Shape *whole = writer->load.table->shape;
    writer->fields = g_new0(Field, shape->count);
    writer->load.columns = g_new0(char *, shape->count + 1);
    writer->copy.binary = writer->plan->options->strict;
    for (size_t i = 0; i < shape->count; i++) {
        const Column *column = shape_find(whole, shape->columns[i].name);
        if (!column)
            return fail(error, ERROR_DATA, "the table no longer has a column \"%s\"; try again",
                        shape->columns[i].name);
        if (column->generated_sql)
            continue;
        writer->copy.binary = writer->copy.binary && pg_has_binary_form(&column->type);
        writer->load.columns[writer->field_count] = g_strdup(column->name);
        writer->fields[writer->field_count++] = (Field){i, column};
    }
    return writer->field_count || !whole->count ||
           fail(error, ERROR_DATA, "every column given is generated; give at least one that can be written");
}

static bool has_rows(const Load *load, bool *found, GError **error)
{
    return pg_ask_flag(load->pg, found, error, "SELECT true FROM %s LIMIT 1", load->own_rows);
}

static bool delete_rows(Writer *writer, GError **error)
{
    const Load *load = &writer->load;
    writer->events |= ON_DELETE;
    bool kept;
    return pg_run(load->pg, error, "DELETE FROM %s", load->own_rows) && has_rows(load, &kept, error) &&
           (!kept || fail(error, ERROR_DATA,
                          "a trigger or a rule kept rows from being deleted, so the table cannot "
                          "be replaced; set triggers=no or mode=truncate"));
}

static bool truncate_rows(Writer *writer, GError **error)
{
    writer->events |= ON_TRUNCATE;
    if (!pg_run(writer->load.pg, error, "TRUNCATE %s", writer->load.own_rows))
        return false;
    writer->indexes = pg_suspend_indexes(&writer->load, error);
    return writer->indexes != NULL;
}

static bool prepare_replace(Writer *writer, GError **error)
{
    Load *load = &writer->load;
    if (writer->restricted)
        return fail(error, EACCES,
                    "row-level security may hide some of the table's rows, so it cannot be replaced; "
                    "append or upsert, or use a role that bypasses it");
    if (!pg_find_references(load, error))
        return false;
    if (!pg_is_referenced_by_others(load))
        return writer->plan->mode == MODE_TRUNCATE ? truncate_rows(writer, error)
                                                   : delete_rows(writer, error);

    bool occupied;
    if (!has_rows(load, &occupied, error))
        return false;
    if (!occupied)
        return true;
    writer->key = pg_choose_merge_key(load);
    if (!writer->key)
        return pg_check_references(load, NULL, error) && delete_rows(writer, error);
    writer->staged = true;
    writer->events |= ON_UPDATE | ON_DELETE;
    return true;
}

static bool prepare_upsert(Writer *writer, GError **error)
{
    char *const *key = writer->plan->key ? writer->plan->key : writer->load.table->shape->key;
    if (!key || !key[0] || !pg_loads_all(&writer->load, key))
        return fail(error, ERROR_DATA,
                    "an upsert needs every column of its key, and none may be generated; "
                    "add them, or name others with key=");
    writer->key = g_strdupv((char **)key);
    writer->staged = true;
    writer->events |= ON_UPDATE;
    return pg_find_references(&writer->load, error);
}

static bool inspect(Writer *writer, GError **error)
{
    const Load *load = &writer->load;
    g_autoptr(PGresult) facts = pg_query_about(load->pg,
                                               "SELECT row_security_active($1::regclass), EXISTS (SELECT "
                                               "FROM pg_inherits WHERE inhparent = $1::regclass)",
                                               &load->table->name, error);
    if (!facts)
        return false;
    /* COPY cannot write under row-level security. */
    writer->staged = writer->restricted = pg_flag(facts, 0, 0);
    if (pg_flag(facts, 0, 1) && load->table->kind == TABLE_PLAIN && mode_replaces(writer->plan->mode))
        notes_add(load->pg->base.notes, "the tables that inherit from \"%s\" keep their rows",
                  load->table->name.name);
    return true;
}

static bool prepare(Writer *writer, GError **error)
{
    Load *load = &writer->load;
    LoadMode mode = writer->plan->mode;
    if (!choose_fields(writer, error) || !inspect(writer, error) ||
        !pg_run(load->pg, error, "SET CONSTRAINTS ALL DEFERRED"))
        return false;
    if (!writer->plan->options->triggers) {
        writer->triggers = pg_suspend_triggers(load, error);
        if (!writer->triggers)
            return false;
    }
    if ((mode_replaces(mode) && !prepare_replace(writer, error)) ||
        (mode == MODE_UPSERT && !prepare_upsert(writer, error)) ||
        (writer->staged && !pg_create_stage(load, writer->key, error)))
        return false;
    writer->copy.into = writer->staged ? &PG_STAGE : &load->table->name;
    writer->copy.columns = load->columns;
    return pg_copy_start(&writer->copy, error);
}

static bool encode_rows(const RowSink *self, Batch *batch, GError **error)
{
    const Writer *writer = (const Writer *)self;
    if (writer->copy.binary)
        return pg_encode_binary(writer->fields, writer->field_count, false, batch, error);
    pg_encode_text(writer->fields, writer->field_count, false, batch);
    return true;
}

/* Explains a failure in terms of the user's table and rows, and is false. */
static bool explain(Writer *writer, GError **error)
{
    pg_blame_key(writer->load.pg, &writer->base.blame);
    writer->base.blame.is_of_a_row =
        g_str_has_prefix(pg_refusal_field(writer->load.pg, PG_DIAG_SQLSTATE), "23");
    if (writer->staged && error && *error) {
        GString *message = g_string_new((*error)->message);
        g_string_replace(message, PG_STAGE.name, writer->load.table->name.name, 0);
        g_free((*error)->message);
        (*error)->message = g_string_free(message, false);
    }
    return false;
}

static bool write_rows(RowSink *self, Batch *batch, GError **error)
{
    Writer *writer = (Writer *)self;
    return pg_copy_send(&writer->copy, batch, error) || explain(writer, error);
}

static bool check_row_count(const Writer *writer, GError **error)
{
    const Load *load = &writer->load;
    int64_t sent = (int64_t)writer->copy.sent;
    int64_t stored = writer->copy.stored;
    bool replaces = mode_replaces(writer->plan->mode);
    if (replaces && writer->staged && stored == sent &&
        !pg_count_rows(&load->pg->base, load->table, NO_COUNT, &stored, error))
        return false;
    if (stored == sent)
        return true;
    if (writer->restricted)
        return fail(error, EACCES,
                    "row-level security let only %" G_GINT64_FORMAT " of the %" G_GINT64_FORMAT
                    " rows into the table; leave out those that the role may not change",
                    stored, sent);
    g_autofree char *fact = sql_format("triggers or rules left %I rows in \"%s\" for the %I written", stored,
                                       load->table->name.name, sent);
    if (replaces)
        return fail(error, ERROR_DATA, "%s; set triggers=no, or append", fact);
    if (writer->plan->exact)
        return fail(error, ERROR_DATA, "%s; set triggers=no, or validate=no to accept that", fact);
    notes_add(load->pg->base.notes, "%s", fact);
    return true;
}

static bool finish_load(RowSink *self, GError **error)
{
    Writer *writer = (Writer *)self;
    const Load *load = &writer->load;
    Postgres *pg = load->pg;
    bool row_security = pg->row_security;
    /* A table cannot be altered while checks are pending. Sequences come last, since no rollback undoes them.
     */
    bool done = pg_copy_end(&writer->copy, error) &&
                pg_set_row_security(pg, row_security || writer->restricted, error) &&
                (!writer->staged || pg_merge(load, writer->key, mode_replaces(writer->plan->mode),
                                             &writer->copy.stored, error)) &&
                pg_run(pg, error, "SET CONSTRAINTS ALL IMMEDIATE") && check_row_count(writer, error) &&
                pg_resume(load, writer->indexes, error) && pg_note_triggers(load, writer->events, error) &&
                pg_resume(load, writer->triggers, error) &&
                (writer->plan->options->dry_run || pg_advance_sequences(load, error)) &&
                pg_set_row_security(pg, row_security, error);
    if (done && writer->staged && mode_replaces(writer->plan->mode))
        notes_add(pg->base.notes, "other tables reference \"%s\", so its rows were merged by key",
                  load->table->name.name);
    return done || explain(writer, error);
}

static void writer_free(RowSink *self)
{
    Writer *writer = (Writer *)self;
    if (writer->copy.open)
        pg_abandon(writer->load.pg);
    table_free(writer->load.table);
    g_free(writer->load.own_rows);
    g_strfreev(writer->load.columns);
    PQclear(writer->load.references);
    PQclear(writer->triggers);
    PQclear(writer->indexes);
    g_strfreev(writer->key);
    g_free(writer->fields);
    g_free(writer);
}

RowSink *pg_write(Connection *db, const LoadPlan *plan, GError **error)
{
    /* The binary format must match the server's types exactly, so they are not taken on trust. */
    Table *table = pg_describe(db, &plan->table->name, error);
    if (!table)
        return NULL;
    Writer *writer = g_new0(Writer, 1);
    writer->base = (RowSink){encode_rows, write_rows, finish_load, writer_free};
    writer->plan = plan;
    writer->load =
        (Load){.pg = pg_of(db), .table = table, .own_rows = pg_own_rows(table), .blame = &writer->base.blame};
    writer->copy = (CopyIn){.pg = pg_of(db), .blame = &writer->base.blame};
    writer->events = ON_INSERT;
    if (prepare(writer, error))
        return &writer->base;
    row_sink_free(&writer->base);
    return NULL;
}

bool pg_relay(RowSource *source, RowSink *sink)
{
    Writer *writer = (Writer *)sink;
    if (writer->field_count != source->shape->count)
        return false;
    for (size_t i = 0; i < writer->field_count; i++) {
        const Column *from = &source->shape->columns[i], *to = writer->fields[i].column;
        if (!type_equal(&from->type, &to->type) || g_strcmp0(from->type_name, to->type_name) != 0)
            return false;
    }
    if (!pg_copy_out_relay(source, writer->copy.binary))
        return false;
    sink->encode = NULL;
    return true;
}
