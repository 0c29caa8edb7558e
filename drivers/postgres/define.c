/* A table's whole definition. Its schema is alone on the search path meanwhile, so the server prints the
 * names in that schema bare, and the definition can be made again in another. */
#include "postgres.h"

static const char COLUMNS_SQL[] =
    "SELECT a.attname, pg_get_expr(d.adbin, d.adrelid), (SELECT collname FROM pg_collation"
    "  WHERE oid = a.attcollation AND oid <> (SELECT typcollation FROM pg_type WHERE oid = a.atttypid)),"
    " (SELECT " PG_SEQUENCE_OPTIONS " FROM pg_depend JOIN pg_sequence ON seqrelid = objid"
    "  WHERE classid = 'pg_class'::regclass AND refclassid = classid AND refobjid = a.attrelid"
    "  AND refobjsubid = a.attnum AND deptype = 'i')"
    " FROM pg_attribute a LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum"
    " WHERE a.attrelid = $1::regclass AND a.attnum > 0 AND NOT a.attisdropped";

static const char CONSTRAINTS_SQL[] = "SELECT k.contype, k.conname, " PG_COLUMN_NAMES(
    "k.conrelid",
    "k.conkey") ","
                " regexp_replace(pg_get_constraintdef(k.oid), ' DEFERRABLE( INITIALLY DEFERRED)?$', ''),"
                " pg_get_expr(k.conbin, k.conrelid), k.condeferrable, k.condeferred, k.convalidated,"
                " nullif(n.nspname, current_schema()), f.relname, " PG_COLUMN_NAMES(
                    "k.confrelid",
                    "k.confkey") ","
                                 " k.confdeltype, k.confupdtype, k.confmatchtype = 'f'"
                                 " FROM pg_constraint k LEFT JOIN pg_class f ON f.oid = k.confrelid LEFT "
                                 "JOIN pg_namespace n ON n.oid = f.relnamespace"
                                 " WHERE k.conrelid = $1::regclass AND k.contype IN ('p', 'u', 'c', 'f', "
                                 "'x')"
                                 " AND NOT EXISTS (SELECT FROM pg_constraint p WHERE p.oid = k.conparentid "
                                 "AND p.conrelid = k.conrelid)"
                                 " ORDER BY strpos('pucfx', k.contype::text), k.conname";
enum {
    KIND,
    NAME,
    COLUMNS,
    PRINTED,
    CONDITION,
    DEFERRABLE,
    DEFERRED,
    VALIDATED,
    TO_SCHEMA,
    TO_TABLE,
    TO_COLUMNS,
    DELETE_ACTION,
    UPDATE_ACTION,
    MATCHES_FULL
};

static const char INDEXES_SQL[] =
    "SELECT c.relname, i.indisunique, nullif(m.amname, 'btree'), pg_get_indexdef(c.oid)"
    " FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_am m ON m.oid = c.relam"
    " WHERE i.indrelid = $1::regclass AND (i.indisvalid OR c.relkind = 'I') AND NOT EXISTS (SELECT FROM "
    "pg_constraint k"
    "  WHERE k.conindid = c.oid AND k.contype IN ('p', 'u', 'x')"
    ") ORDER BY c.relname";

static const char PARTITIONS_SQL[] = PG_WITH_TREE
    "SELECT c.relname, p.relname, pg_get_expr(c.relpartbound, c.oid), pg_get_partkeydef(c.oid)"
    " FROM tree JOIN pg_class c USING (oid) LEFT JOIN pg_class p ON p.oid = parent ORDER BY depth, c.relname";

static const char OMISSIONS_SQL[] = PG_WITH_TREE
    "SELECT format('trigger \"%s\"', tgname) FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM tree) AND NOT "
    "tgisinternal AND NOT " PG_IS_OURS(
        "tgname") " UNION SELECT format('policy \"%s\"', polname) FROM pg_policy WHERE polrelid = "
                  "$1::regclass"
                  " UNION SELECT 'row-level security' FROM pg_class WHERE oid = $1::regclass AND "
                  "relrowsecurity"
                  " UNION SELECT 'UNLOGGED' FROM pg_class WHERE oid = $1::regclass AND relpersistence = 'u'"
                  " UNION SELECT format('rule \"%s\"', rulename) FROM pg_rewrite WHERE ev_class = "
                  "$1::regclass AND "
                  "rulename <> '_RETURN'"
                  " UNION SELECT format('inheritance from %s', inhparent::regclass) FROM pg_inherits JOIN "
                  "pg_class c ON "
                  "c.oid = inhrelid"
                  "  WHERE c.oid = $1::regclass AND NOT c.relispartition"
                  " UNION SELECT format('index \"%s\" of a partition', c.relname) FROM tree JOIN pg_index ON "
                  "indrelid = "
                  "tree.oid"
                  "  JOIN pg_class c ON c.oid = indexrelid WHERE depth > 0 AND NOT c.relispartition"
                  " UNION SELECT format('constraint \"%s\" of a partition', conname) FROM tree JOIN "
                  "pg_constraint ON "
                  "conrelid = tree.oid"
                  "  WHERE depth > 0 AND contype IN ('c', 'f') AND coninhcount = 0 AND conparentid = 0"
                  " UNION SELECT format('the columns that constraint \"%s\" sets on delete', conname) FROM "
                  "pg_constraint k"
                  "  WHERE conrelid = $1::regclass AND contype = 'f' AND pg_get_constraintdef(k.oid) ~ 'SET "
                  "(NULL|DEFAULT) "
                  "[(]'"
                  " ORDER BY 1";

/* The text between two places, trimmed; or NULL if there is none. */
static char *text_between(const char *start, const char *end)
{
    g_autofree char *text = g_strstrip(g_strndup(start, (size_t)(end - start)));
    return *text ? g_steal_pointer(&text) : NULL;
}

/* The first token outside parentheses that is this word or symbol, or else the end. */
static Token find_token(const char *sql, const char *wanted)
{
    Token token = sql_token(sql, SQL_RICH_STRINGS);
    for (int depth = 0; token.kind != TOKEN_END && (depth || !token_is(token, wanted));
         token = sql_token(token_end(token), SQL_RICH_STRINGS))
        depth += token_is(token, "(") - token_is(token, ")");
    return token;
}

static void read_column(const PGresult *result, int row, Table *table)
{
    Column *column = shape_find(table->shape, PQgetvalue(result, row, 0));
    if (!column)
        return;
    /* A description gives a domain's default as the column's, and a definition leaves it to the domain. */
    char **expression = column->generated_sql ? &column->generated_sql : &column->default_sql;
    g_free(*expression);
    *expression = column->numbering == NUMBERING_NONE ? pg_text(result, row, 1) : NULL;
    column->collation = pg_text(result, row, 2);
    column->numbering_options = pg_text(result, row, 3);
}

static char *spell_action(const char *code)
{
    return g_strdup(*code == 'c'   ? "CASCADE"
                    : *code == 'r' ? "RESTRICT"
                    : *code == 'n' ? "SET NULL"
                    : *code == 'd' ? "SET DEFAULT"
                                   : NULL);
}

static void read_foreign_key(const PGresult *result, int row, Constraint *constraint)
{
    constraint->columns = pg_list(result, row, COLUMNS);
    constraint->referenced = (TableName){pg_text(result, row, TO_SCHEMA), pg_text(result, row, TO_TABLE)};
    constraint->referenced_columns = pg_list(result, row, TO_COLUMNS);
    constraint->on_delete = spell_action(PQgetvalue(result, row, DELETE_ACTION));
    constraint->on_update = spell_action(PQgetvalue(result, row, UPDATE_ACTION));
    constraint->extras = g_strdup(pg_flag(result, row, MATCHES_FULL) ? "MATCH FULL" : NULL);
}

static void read_constraint(const PGresult *result, int row, Table *table)
{
    static const char CODES[] = {
        [CONSTRAINT_PRIMARY] = 'p', [CONSTRAINT_UNIQUE] = 'u',  [CONSTRAINT_CHECK] = 'c',
        [CONSTRAINT_FOREIGN] = 'f', [CONSTRAINT_EXCLUDE] = 'x', '\0'};
    Constraint *constraint =
        table_add_constraint(table, (ConstraintKind)strcspn(CODES, PQgetvalue(result, row, KIND)));
    const char *printed = PQgetvalue(result, row, PRINTED);
    constraint->name = pg_text(result, row, NAME);
    constraint->deferrable = pg_flag(result, row, DEFERRABLE);
    constraint->deferred = pg_flag(result, row, DEFERRED);
    constraint->not_valid = !pg_flag(result, row, VALIDATED);
    if (constraint->kind == CONSTRAINT_CHECK) {
        constraint->expression = pg_text(result, row, CONDITION);
    } else if (constraint->kind == CONSTRAINT_EXCLUDE) {
        constraint->expression = g_strdup(printed + strlen("EXCLUDE "));
    } else if (constraint->kind == CONSTRAINT_FOREIGN) {
        read_foreign_key(result, row, constraint);
    } else {
        constraint->columns = pg_list(result, row, COLUMNS);
        Token close = find_token(token_end(find_token(printed, "(")), ")");
        /* The server prints this clause before the columns, and a Constraint has it first among the rest. */
        const char *nulls =
            g_str_has_prefix(printed, "UNIQUE NULLS NOT DISTINCT") ? "NULLS NOT DISTINCT" : "";
        g_autofree char *extras = g_strconcat(nulls, token_end(close), NULL);
        constraint->extras = text_between(extras, extras + strlen(extras));
    }
}

static void read_index(const PGresult *result, int row, Table *table)
{
    const char *printed = PQgetvalue(result, row, 3);
    Token open = find_token(printed, "(");
    Token close = find_token(token_end(open), ")");
    Token where = find_token(token_end(close), "WHERE");
    *table_add_index(table) = (Index){
        .name = pg_text(result, row, 0),
        .unique = pg_flag(result, row, 1),
        .method = pg_text(result, row, 2),
        .keys = text_between(token_end(open), close.start),
        .extras = text_between(token_end(close), where.start),
        .predicate = text_between(token_end(where), printed + strlen(printed)),
    };
}

static void read_partition(const PGresult *result, int row, Table *table)
{
    if (row == 0)
        table->partition_by = pg_text(result, row, 3);
    else
        *table_add_partition(table) = (Partition){pg_text(result, row, 0), pg_text(result, row, 1),
                                                  pg_text(result, row, 2), pg_text(result, row, 3)};
}

static void read_omission(const PGresult *result, int row, Table *table)
{
    notes_add(table->omissions, "%s", PQgetvalue(result, row, 0));
}

static const struct {
    const char *sql;
    void (*read)(const PGresult *result, int row, Table *table);
} PARTS[] = {{COLUMNS_SQL, read_column},
             {CONSTRAINTS_SQL, read_constraint},
             {INDEXES_SQL, read_index},
             {PARTITIONS_SQL, read_partition},
             {OMISSIONS_SQL, read_omission}};

static Table *define(Postgres *pg, const TableName *name, GError **error)
{
    g_autoptr(Table) table = pg_describe(&pg->base, name, error);
    if (!table)
        return NULL;
    table->dialect = g_strdup(PG_DIALECT);
    for (size_t i = 0; i < G_N_ELEMENTS(PARTS); i++) {
        g_autoptr(PGresult) result = pg_query_about(pg, PARTS[i].sql, name, error);
        if (!result)
            return NULL;
        for (int row = 0; row < PQntuples(result); row++)
            PARTS[i].read(result, row, table);
    }
    return pg_define_prerequisites(pg, table, error) ? g_steal_pointer(&table) : NULL;
}

static Table *define_from(Connection *db, const char *schema, const TableName *name, GError **error)
{
    g_autofree char *path = pg_enter_schema(pg_of(db), schema, true, error);
    if (!path)
        return NULL;
    g_autoptr(Table) table = define(pg_of(db), name, error);
    return pg_leave_schema(pg_of(db), path, table ? error : NULL) ? g_steal_pointer(&table) : NULL;
}

Table *pg_define(Connection *db, const TableName *name, GError **error)
{
    return define_from(db, name->schema, name, error);
}

Table *pg_define_in_full(Connection *db, const TableName *name, GError **error)
{
    return define_from(db, "pg_catalog", name, error);
}
