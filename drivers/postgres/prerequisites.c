/* The sequences, enums and domains that a table needs: finding them, and making those that are missing. */
#include "postgres.h"
#include "spoolfs/ddl.h"

#define LABELS "ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder)"

static const char SEQUENCES_SQL[] =
    "SELECT nullif(n.nspname, current_schema()), c.relname, nullif(concat_ws(' ',"
    " 'AS ' || nullif(format_type(seqtypid, NULL), 'bigint'), " PG_SEQUENCE_OPTIONS
    "), ''), array_agg(a.attname)"
    " FROM pg_attrdef d JOIN pg_attribute a ON a.attrelid = d.adrelid AND a.attnum = d.adnum"
    " JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid AND refclassid = "
    "'pg_class'::regclass"
    " JOIN pg_sequence ON seqrelid = refobjid JOIN pg_class c ON c.oid = seqrelid"
    " JOIN pg_namespace n ON n.oid = c.relnamespace WHERE d.adrelid = $1::regclass GROUP BY 1, 2, 3 ORDER BY "
    "2, 1";

/* The deepest come first, since a domain needs the type under it. */
static const char TYPES_SQL[] =
    "WITH RECURSIVE used(oid, depth) AS (SELECT atttypid, 0 FROM pg_attribute WHERE attrelid = $1::regclass "
    "AND attnum > 0"
    " UNION SELECT CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, depth + 1 FROM used JOIN pg_type "
    "USING (oid))"
    "SELECT nullif(n.nspname, current_schema()), t.typname, t.typtype = 'e', " LABELS ","
    " format_type(t.typbasetype, t.typtypmod), nullif(concat_ws(' ',"
    "  (SELECT format('COLLATE %I', collname) FROM pg_collation WHERE oid = t.typcollation"
    "   AND oid <> (SELECT typcollation FROM pg_type WHERE oid = t.typbasetype)),"
    "  'DEFAULT ' || pg_get_expr(t.typdefaultbin, 0), CASE WHEN t.typnotnull THEN 'NOT NULL' END,"
    "  (SELECT string_agg(format('CONSTRAINT %I CHECK (%s)', conname, pg_get_expr(conbin, 0)), ' ' ORDER BY "
    "conname)"
    "   FROM pg_constraint WHERE contypid = t.oid AND contype = 'c')), '')"
    " FROM (SELECT oid, max(depth) AS depth FROM used GROUP BY oid) u JOIN pg_type t USING (oid)"
    " JOIN pg_namespace n ON n.oid = t.typnamespace"
    " WHERE t.typtype IN ('e', 'd') AND n.nspname NOT IN ('pg_catalog', 'information_schema') ORDER BY depth "
    "DESC, t.typname";

/* These give text that is equal for two objects that behave alike, and no row if there is no such object. */
static const char SEQUENCE_ESSENCE_SQL[] =
    "SELECT ROW(seqtypid, seqstart, seqincrement, seqmin, seqmax, seqcycle)::text"
    " FROM pg_class c LEFT JOIN pg_sequence ON seqrelid = c.oid WHERE c.oid = to_regclass($1)";
static const char TYPE_ESSENCE_SQL[] =
    "SELECT ROW(typtype, typbasetype, typtypmod, typnotnull, typcollation, pg_get_expr(typdefaultbin, "
    "0), " LABELS ","
    " ARRAY(SELECT pg_get_expr(conbin, 0) FROM pg_constraint WHERE contypid = t.oid ORDER BY 1))::text"
    " FROM pg_type t WHERE t.oid = to_regtype($1)";

static Prerequisite *add_named(Table *table, ObjectKind kind, const PGresult *result, int row)
{
    Prerequisite *prerequisite = table_add_prerequisite(table, kind);
    prerequisite->name = (TableName){pg_text(result, row, 0), pg_text(result, row, 1)};
    return prerequisite;
}

static bool are_all_serial(const Shape *shape, char *const *names)
{
    for (; *names; names++) {
        const Column *column = shape_find(shape, *names);
        if (column && column->numbering != NUMBERING_SERIAL)
            return false;
    }
    return true;
}

bool pg_define_prerequisites(Postgres *pg, Table *table, GError **error)
{
    g_autoptr(PGresult) sequences = pg_query_about(pg, SEQUENCES_SQL, &table->name, error);
    g_autoptr(PGresult) types = sequences ? pg_query_about(pg, TYPES_SQL, &table->name, error) : NULL;
    if (!types)
        return false;
    for (int row = 0; row < PQntuples(sequences); row++) {
        g_auto(GStrv) users = pg_list(sequences, row, 3);
        if (!are_all_serial(table->shape, users))
            add_named(table, OBJECT_SEQUENCE, sequences, row)->clauses = pg_text(sequences, row, 2);
    }
    for (int row = 0; row < PQntuples(types); row++) {
        if (pg_flag(types, row, 2)) {
            add_named(table, OBJECT_ENUM, types, row)->labels = pg_list(types, row, 3);
        } else {
            Prerequisite *domain = add_named(table, OBJECT_DOMAIN, types, row);
            domain->base = pg_text(types, row, 4);
            domain->clauses = pg_text(types, row, 5);
        }
    }
    return true;
}

static bool create(Postgres *pg, const Prerequisite *prerequisite, GError **error)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    ddl_append_prerequisite(sql, prerequisite);
    return pg_run(pg, error, "%s", sql->str);
}

static PGresult *ask_essence(Postgres *pg, const Prerequisite *prerequisite, GError **error)
{
    return pg_query_about(pg, prerequisite->kind == OBJECT_SEQUENCE ? SEQUENCE_ESSENCE_SQL : TYPE_ESSENCE_SQL,
                          &prerequisite->name, error);
}

/* Only the server can tell whether two spellings mean the same, so a temporary twin is made and compared. */
static bool check_same(Postgres *pg, const Prerequisite *wanted, const char *existing, GError **error)
{
    Prerequisite twin = *wanted;
    twin.name.schema = PG_STAGE.schema;
    if (!pg_script(pg, "SAVEPOINT twin", error) || !create(pg, &twin, error))
        return false;
    g_autoptr(PGresult) essence = ask_essence(pg, &twin, error);
    if (!essence || !pg_script(pg, "ROLLBACK TO twin; RELEASE twin", error))
        return false;
    return (PQntuples(essence) && g_str_equal(PQgetvalue(essence, 0, 0), existing)) ||
           fail(error, EEXIST,
                "%s \"%s\" already exists in schema \"%s\" with another definition; rename one of "
                "them, or use another schema",
                wanted->kind == OBJECT_SEQUENCE ? "sequence" : "type", wanted->name.name,
                wanted->name.schema);
}

static bool ensure(Postgres *pg, const Prerequisite *wanted, GError **error)
{
    bool has_schema;
    if (!pg_ask_flag(pg, &has_schema, error, "SELECT true FROM pg_namespace WHERE nspname = %Q",
                     wanted->name.schema) ||
        (!has_schema && !pg_create_schema(&pg->base, wanted->name.schema, error)))
        return false;
    g_autoptr(PGresult) existing = ask_essence(pg, wanted, error);
    if (!existing)
        return false;
    return PQntuples(existing) ? check_same(pg, wanted, PQgetvalue(existing, 0, 0), error)
                               : create(pg, wanted, error);
}

bool pg_create_prerequisites(Postgres *pg, const Table *table, GError **error)
{
    for (guint i = 0; i < table->prerequisites->len; i++) {
        Prerequisite wanted = *(Prerequisite *)table->prerequisites->pdata[i];
        if (!wanted.name.schema)
            wanted.name.schema = table->name.schema;
        if (!ensure(pg, &wanted, error))
            return false;
    }
    return true;
}
