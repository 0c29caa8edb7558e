/* PostgreSQL's part in staging. */
#include "postgres.h"

static char *as_text(const char *expression)
{
    return sql_format("CAST(%s AS text)", expression);
}

/* Some types have no equality, and others call different values equal. */
static char *differs(const char *alias, const char *other_alias, char *const *columns)
{
    g_autofree char *one = sql_qualify(alias, columns);
    g_autofree char *other = sql_qualify(other_alias, columns);
    return sql_format("record_image_ne(ROW(%s), ROW(%s))", one, other);
}

typedef struct {
    RowSink base;
    const LoadPlan *plan;
    TableName name;
    char **columns;
    Field *fields;
    size_t field_count;
    CopyIn copy;
} Filler;

static bool create(Connection *db, const LoadPlan *plan, GError **error)
{
    g_auto(GStrv) columns = shape_written_names(plan->shape);
    g_autofree char *list = pg_spell_stage_columns(pg_of(db), &plan->table->name, columns, NULL, error);
    return list && pg_run(pg_of(db), error, "CREATE TEMP TABLE %N (%s, " ROW_ID " int8)", plan->stage, list);
}

static bool encode_rows(const RowSink *sink, Batch *batch, GError **error)
{
    const Filler *self = (const Filler *)sink;
    if (self->copy.binary)
        return pg_encode_binary(self->fields, self->field_count, true, batch, error);
    pg_encode_text(self->fields, self->field_count, true, batch);
    return true;
}

static bool write_rows(RowSink *sink, Batch *batch, GError **error)
{
    return pg_copy_send(&((Filler *)sink)->copy, batch, error);
}

static bool finish_rows(RowSink *sink, GError **error)
{
    return pg_copy_end(&((Filler *)sink)->copy, error);
}

static void filler_free(RowSink *sink)
{
    Filler *self = (Filler *)sink;
    if (self->copy.open)
        pg_abandon(self->copy.pg);
    g_strfreev(self->columns);
    g_free(self->fields);
    g_free(self);
}

static RowSink *fill(Connection *db, const LoadPlan *plan, GError **error)
{
    Filler *self = g_new(Filler, 1);
    *self = (Filler){{encode_rows, write_rows, finish_rows, filler_free},
                     plan,
                     {PG_STAGE.schema, (char *)plan->stage},
                     g_new0(char *, plan->shape->count + 2),
                     g_new(Field, plan->shape->count)};
    g_autoptr(RowSink) sink = &self->base;
    self->copy =
        (CopyIn){pg_of(db), &self->name, self->columns, plan->options->strict, .blame = &sink->blame};
    for (size_t i = 0; i < plan->shape->count; i++) {
        const Column *column = &plan->shape->columns[i];
        if (column->generated_sql)
            continue;
        self->copy.binary = self->copy.binary && pg_has_binary_form(&column->type);
        self->columns[self->field_count] = g_strdup(column->name);
        self->fields[self->field_count++] = (Field){i, column};
    }
    self->columns[self->field_count] = g_strdup(ROW_ID);
    return pg_copy_start(&self->copy, error) ? g_steal_pointer(&sink) : NULL;
}

static bool find_guards(Connection *db, const LoadPlan *plan, Guards *guards, GError **error)
{
    bool guarded = false;
    bool known = !plan->options->triggers || pg_is_guarded(pg_of(db), &plan->table->name, &guarded, error);
    *guards = guarded ? GUARD_TRIGGERS : 0;
    return known;
}

static bool refuse_row_security(const Load *load, GError **error)
{
    bool restricted;
    return pg_take_flag(pg_query_about(load->pg, "SELECT row_security_active($1::regclass)",
                                       &load->table->name, error),
                        &restricted) &&
           (!restricted || fail(error, EACCES,
                                "row-level security may hide some of the table's rows, so they cannot be "
                                "compared; append or upsert, or use a role that bypasses it"));
}

static bool amend(Connection *db, const LoadPlan *plan, Amendment work, void *context, GError **error)
{
    g_autofree char *own_rows = pg_own_rows(plan->table);
    g_auto(GStrv) columns = shape_written_names(plan->shape);
    Load load = {pg_of(db), (Table *)plan->table, own_rows, columns};
    g_autoptr(PGresult) triggers = NULL;
    /* A table cannot be altered while checks are pending. Sequences come last, since no rollback undoes them.
     */
    return refuse_row_security(&load, error) && pg_run(load.pg, error, "SET CONSTRAINTS ALL DEFERRED") &&
           (plan->options->triggers || (triggers = pg_suspend_triggers(&load, error))) &&
           work(context, error) && pg_run(load.pg, error, "SET CONSTRAINTS ALL IMMEDIATE") &&
           pg_note_triggers(&load, ON_INSERT | ON_UPDATE | ON_DELETE, error) &&
           pg_resume(&load, triggers, error) &&
           (plan->options->dry_run || pg_advance_sequences(&load, error));
}

const Stager PG_STAGER = {
    .syntax = SQL_RICH_STRINGS,
    .overriding = "OVERRIDING SYSTEM VALUE",
    .row_address = "ctid",
    .referring_prefix = "",
    .hashes_joins = true,
    .own_rows = pg_own_rows,
    .as_text = as_text,
    .differs = differs,

    .define_in_full = pg_define_in_full,
    .list_referrers = pg_list_referrers,
    .find_guards = find_guards,
    .create = create,
    .fill = fill,
    .amend = amend,
};
