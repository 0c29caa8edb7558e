/* SQLite's part in staging. */
#include "driver.h"

static char *own_rows(const Table *table)
{
    return sql_format("main.%N", table->name.name);
}

static char *as_text(const char *expression)
{
    return sql_format("iif(typeof(%s) = 'blob', '\\x' || lower(hex(%s)), CAST(%s AS TEXT))", expression,
                      expression, expression);
}

/* Only a column without affinity can hold both 1 and 1.0. Lists of values, unlike a chain of ORs, stay within
 * the limit on the depth of an expression. */
static char *differs(const char *alias, const char *other_alias, char *const *columns)
{
    g_autoptr(GString) one = g_string_new("0");
    g_autoptr(GString) other = g_string_new("0");
    for (; *columns; columns++) {
        sql_append(one, ", %s.%N COLLATE BINARY, typeof(%s.%N)", alias, *columns, alias, *columns);
        sql_append(other, ", %s.%N, typeof(%s.%N)", other_alias, *columns, other_alias, *columns);
    }
    return sql_format("(%s) IS NOT (%s)", one->str, other->str);
}

static void add_referrer(GPtrArray *referrers, const Reference *reference, bool is_own)
{
    GString *match = g_string_new("1");
    for (size_t i = 0; reference->columns[i]; i++)
        sql_append(match, " AND t.%N = r.%N", reference->parent_columns[i], reference->columns[i]);
    Referrer referrer = {g_strdup(reference->child), sql_format("main.%N", reference->child),
                         g_string_free(match, false), is_own};
    g_ptr_array_add(referrers, g_memdup2(&referrer, sizeof referrer));
}

static GPtrArray *list_referrers(Connection *db, const Table *table, GError **error)
{
    const char *name = table->name.name;
    g_autoptr(GPtrArray) references = sqlite_references_to(db, name, error);
    GPtrArray *own = references ? sqlite_references_from(db, name, error) : NULL;
    if (!own)
        return NULL;
    g_ptr_array_extend_and_steal(references, own);
    GPtrArray *referrers = referrers_new();
    for (guint i = 0; i < references->len; i++) {
        const Reference *reference = references->pdata[i];
        if (strcmp(reference->parent, name) == 0 && reference->parent_columns &&
            !(sqlite_is_deferred(db, name) && sqlite_is_deferred(db, reference->child)))
            add_referrer(referrers, reference, strcmp(reference->child, name) == 0);
    }
    return referrers;
}

static bool find_guards(Connection *db, const LoadPlan *plan, Guards *guards, GError **error)
{
    g_autoptr(Answer) triggers = sqlite_list_triggers(db, plan->table->name.name, error);
    g_autofree char *sql = triggers ? sqlite_table_sql(db, plan->table->name.name, error) : NULL;
    if (sql)
        *guards = (triggers->count && plan->options->triggers ? GUARD_TRIGGERS : 0) |
                  (sqlite_mentions(sql, "ON", "CONFLICT") ? GUARD_FORGIVES : 0);
    return sql != NULL;
}

static bool create(Connection *db, const LoadPlan *plan, GError **error)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (const Column *column = plan->shape->columns; column < plan->shape->columns + plan->shape->count;
         column++)
        if (!column->generated_sql)
            sql_append(list, "%N %s COLLATE %N, ", column->name, sqlite_affinity_name(column),
                       sqlite_collation(db, plan->table->name.name, column->name));
    return sqlite_run(db, error, "CREATE TEMP TABLE %N (%s" ROW_ID " INTEGER PRIMARY KEY)", plan->stage,
                      list->str);
}

typedef struct {
    RowSink sink;
    Connection *db; /* until it is finished */
    Feed feed;
    sqlite3_stmt *insert;
} Filler;

static bool write_batch(RowSink *sink, Batch *batch, GError **error)
{
    Filler *self = (Filler *)sink;
    self->feed = (Feed){self->feed.width, batch, 0, batch->rows};
    bool done = sqlite3_step(self->insert) == SQLITE_DONE || sqlite_fail(self->db, error);
    sqlite3_reset(self->insert);
    return done;
}

static bool release_connection(RowSink *sink, G_GNUC_UNUSED GError **error)
{
    Filler *self = (Filler *)sink;
    g_clear_pointer(&self->insert, sqlite3_finalize);
    g_clear_pointer(&self->db, sqlite_feed_detach);
    return true;
}

static void filler_free(RowSink *sink)
{
    release_connection(sink, NULL);
    g_free(sink);
}

static RowSink *fill(Connection *db, const LoadPlan *plan, GError **error)
{
    Filler *self = g_new(Filler, 1);
    *self = (Filler){{NULL, write_batch, release_connection, filler_free}, db, {plan->shape->count}};
    g_autoptr(RowSink) sink = &self->sink;
    g_autoptr(GString) sources = g_string_new(NULL);
    for (size_t i = 0; i < plan->shape->count; i++)
        if (!plan->shape->columns[i].generated_sql)
            sql_append(sources, "c%I, ", (int64_t)i);
    if (sqlite_feed_attach(db, &self->feed, error))
        self->insert =
            sqlite_prepare(db, error, "INSERT OR FAIL INTO temp.%N SELECT %srowid FROM " SQLITE_FEED,
                           plan->stage, sources->str);
    return self->insert ? g_steal_pointer(&sink) : NULL;
}

static bool amend(Connection *db, const LoadPlan *plan, Amendment work, void *context, GError **error)
{
    const char *table = plan->table->name.name;
    bool watched = !sqlite_is_deferred(db, table);
    Firing firing = {0};
    bool done = sqlite_firing_begin(&firing, db, table, plan->options->triggers, error) &&
                (!watched || sqlite_watch_references(db, error)) && work(context, error) &&
                (watched ? sqlite_judge_references(db, table, NULL, error)
                         : sqlite_check_references(db, table, false, NULL, error)) &&
                sqlite_firing_finish(&firing, error);
    sqlite_firing_clear(&firing);
    sqlite_switch(db, SQLITE_DBCONFIG_ENABLE_FKEY, false);
    return done;
}

const Stager SQLITE_STAGER = {
    .syntax = SQL_BRACKET_NAMES,
    .overriding = "",
    .row_address = "_rowid_",
    .referring_prefix = "+",
    .own_rows = own_rows,
    .as_text = as_text,
    .differs = differs,

    .define_in_full = sqlite_define,
    .list_referrers = list_referrers,
    .find_guards = find_guards,
    .create = create,
    .fill = fill,
    .amend = amend,
};
