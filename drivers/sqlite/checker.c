/* What can be told of a load or a query beforehand. */
#include <unistd.h>

#include "driver.h"

static bool has_companion(const char *file, const char *ending)
{
    g_autofree char *path = g_strconcat(file, ending, NULL);
    return access(path, F_OK) == 0;
}

static bool check_access(Connection *db, G_GNUC_UNUSED const LoadIntent *intent, GError **error)
{
    const char *file = sqlite3_db_filename(sqlite_of(db)->handle, SQLITE_SCHEMA_NAME);
    g_autofree char *folder = g_path_get_dirname(file);
    if (!sqlite_check_writable(db, error))
        return false;
    return access(folder, W_OK) == 0 || (errno != EACCES && errno != EROFS) || has_companion(file, "-wal") ||
           has_companion(file, "-journal") ||
           fail(error, EROFS, "a write needs a journal beside %s; check that its folder is writable", file);
}

static bool fires_on_insert(const char *trigger)
{
    Token token = sql_token(trigger, SQL_BRACKET_NAMES);
    while (token.kind != TOKEN_END && !token_is(token, "INSERT")) {
        if (token_is(token, "UPDATE") || token_is(token, "DELETE"))
            return false;
        token = sql_token(token_end(token), SQL_BRACKET_NAMES);
    }
    return true;
}

/* Triggers run between the rows, so any can clear the way for one. */
static bool may_fire_triggers(Connection *db, const char *table, LoadMode mode)
{
    g_autoptr(Answer) triggers = sqlite_query(db, NULL,
                                              "SELECT sql FROM main.sqlite_schema WHERE type = 'trigger' "
                                              "AND tbl_name = %Q COLLATE NOCASE AND NOT " SQLITE_IS_OURS,
                                              table);
    for (size_t i = 0; triggers && i < triggers->count; i++)
        if (mode != MODE_APPEND || fires_on_insert(answer_text(triggers, i, 0)))
            return true;
    return !triggers;
}

static void add_rowid(const Table *table, Demands *demands)
{
    char **key = table->shape->key;
    if (key && shape_find(table->shape, *key)->null_is_numbered)
        demands_add_key(demands,
                        (Key){.columns = g_strdupv(key),
                              .lookup = sql_format("SELECT 1 FROM %T WHERE %N = ?", &table->name, *key)});
}

static void add_index(Connection *db, const Table *table, const char *index, Demands *demands)
{
    g_autoptr(Answer) terms = sqlite_query(
        db, NULL, "SELECT name, coll FROM pragma_index_xinfo(%Q, 'main') WHERE key ORDER BY seqno", index);
    if (!terms || !terms->count)
        return;
    g_autoptr(GString) lookup = g_string_new(NULL);
    sql_append(lookup, "SELECT 1 FROM %T WHERE 1", &table->name);
    for (size_t i = 0; i < terms->count; i++) {
        /* An expression has no name. */
        if (!answer_text(terms, i, 0))
            return;
        sql_append(lookup, " AND %N = ? COLLATE %N", answer_text(terms, i, 0), answer_text(terms, i, 1));
    }
    demands_add_key(demands, (Key){.name = g_str_has_prefix(index, "sqlite_") ? NULL : g_strdup(index),
                                   .columns = answer_column(terms, 0),
                                   .lookup = g_strdup(lookup->str),
                                   .is_by_value = true});
}

/* A parameter has no affinity or collation, so the parent's decide, as in SQLite's own check. */
static void add_reference(const Reference *reference, Demands *demands)
{
    if (!reference->parent_exists || !reference->parent_columns ||
        g_ascii_strcasecmp(reference->parent, reference->child) == 0)
        return;
    GString *lookup = g_string_new(NULL);
    sql_append(lookup, "SELECT 1 FROM main.%N p WHERE 1", reference->parent);
    for (char **column = reference->parent_columns; *column; column++)
        sql_append(lookup, " AND p.%N = ?", *column);
    demands_add_key(demands, (Key){.columns = g_strdupv(reference->columns),
                                   .parent = g_strdup(reference->parent),
                                   .lookup = g_string_free(lookup, false)});
}

/* ON CONFLICT clauses make no difference, since a load overrides them. */
static Demands *find_demands(Connection *db, const Table *table, LoadMode mode, const Options *options)
{
    const char *name = table->name.name;
    Layout layout;
    if (!sqlite_find_layout(db, &table->name, &layout, NULL) || layout.virtual ||
        (options->triggers && may_fire_triggers(db, name, mode)))
        return NULL;
    Demands *demands = demands_new();
    for (size_t i = 0; i < table->shape->count; i++)
        demands_add_column(demands, &table->shape->columns[i]);
    add_rowid(table, demands);
    g_autoptr(Answer) indexes = sqlite_query(db, NULL,
                                             "SELECT name FROM pragma_index_list(%Q, 'main') "
                                             "WHERE \"unique\" AND NOT partial ORDER BY origin <> 'pk', name",
                                             name);
    for (size_t i = 0; indexes && i < indexes->count; i++)
        add_index(db, table, answer_text(indexes, i, 0), demands);
    g_autoptr(GPtrArray) references = mode == MODE_APPEND ? sqlite_references_from(db, name, NULL) : NULL;
    for (guint i = 0; references && i < references->len; i++)
        add_reference(references->pdata[i], demands);
    return demands;
}

/* As the feed would give it. */
static void bind_value(sqlite3_stmt *statement, int place, const Value *value)
{
    const char *bytes = value_has_bytes(value) && value->length ? value->bytes : "";
    if (value->kind == VALUE_INTEGER || value->kind == VALUE_BOOLEAN)
        sqlite3_bind_int64(statement, place, value->integer);
    else if (value->kind == VALUE_REAL)
        sqlite3_bind_double(statement, place, value->real);
    else if (value->kind == VALUE_BLOB)
        sqlite3_bind_blob(statement, place, bytes, (int)value->length, SQLITE_STATIC);
    else if (value_has_bytes(value))
        sqlite3_bind_text(statement, place, bytes, (int)value->length, SQLITE_STATIC);
    else
        sqlite3_bind_text(statement, place, value_to_string(value), -1, g_free);
}

static bool find_breach(Connection *db, const Key *key, const Value *values, size_t count, size_t *first)
{
    g_autoptr(sqlite3_stmt) lookup = sqlite_prepare(db, NULL, "%s", key->lookup);
    for (*first = 0; lookup && *first < count; ++*first) {
        for (int i = 0; key->columns[i]; i++)
            bind_value(lookup, i + 1, values++);
        int code = sqlite3_step(lookup);
        sqlite3_reset(lookup);
        if (code != SQLITE_ROW && code != SQLITE_DONE)
            return false;
        if (code == (key->parent ? SQLITE_DONE : SQLITE_ROW))
            break;
    }
    return lookup != NULL;
}

/* SQLite tells its errors apart only in words. One at the end of the text is "incomplete input". */
static Flaw classify(const char *message)
{
    if (g_str_has_suffix(message, "syntax error") || g_str_has_prefix(message, "unrecognized token"))
        return FLAW_SYNTAX;
    if (g_str_has_prefix(message, "no such table") || g_str_has_prefix(message, "no such function"))
        return FLAW_NAME;
    return g_str_has_prefix(message, "no such column") && !strchr(message, '.') ? FLAW_COLUMN : FLAW_NONE;
}

static Flaw find_flaw(Connection *db, const char *start, GError **error)
{
    /* Merely preparing a PRAGMA may run it. */
    if (!sqlite_check_is_query(start, error))
        return FLAW_NO_QUERY;
    g_autoptr(sqlite3_stmt) statement = sqlite_prepare_text(db, sqlite_harden_names(start), error);
    if (statement)
        return sqlite_check_only_reads(statement, error) ? FLAW_NONE : FLAW_NO_QUERY;
    const char *message = sqlite3_errmsg(sqlite_of(db)->handle);
    /* `SELECT t.*` lacks its table until the FROM has named it. */
    if (g_str_has_prefix(message, "no such table: ")) {
        g_autofree char *name = g_regex_escape_string(message + strlen("no such table: "), -1);
        g_autofree char *star = g_strconcat(name, "\\W?\\s*\\.\\s*\\*", NULL);
        if (g_regex_match_simple(star, start, G_REGEX_CASELESS | G_REGEX_RAW, 0))
            return FLAW_NONE;
    }
    return classify(message);
}

const Checker SQLITE_CHECKER = {
    .syntax = SQL_BRACKET_NAMES,
    .check_access = check_access,
    .find_demands = find_demands,
    .find_breach = find_breach,
    .find_flaw = find_flaw,
};
