/* What a load puts aside and brings back, all within its transaction: triggers when asked to, and indexes
 * after a TRUNCATE, because building one is much faster than keeping it up. */
#include "postgres.h"

enum { SUSPEND, RESUME };

/* The triggers that enforce constraints are internal, and are left alone. So are a journal's. */
#define ACTIVE_TRIGGERS                                                                                      \
    " FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM tree) AND tgenabled IN ('O', 'A')"                   \
    " AND (NOT tgisinternal OR tgconstraint = 0) AND NOT " PG_IS_OURS("tgname")

static const char TRIGGERS_SQL[] =
    PG_WITH_TREE "SELECT format('ALTER TABLE ONLY %s DISABLE TRIGGER %I', tgrelid::regclass, tgname),"
                 " format('ALTER TABLE ONLY %s ENABLE %s TRIGGER %I', tgrelid::regclass,"
                 "  CASE tgenabled WHEN 'A' THEN 'ALWAYS' END, tgname)" ACTIVE_TRIGGERS;

static const char FIRING_SQL[] =
    PG_WITH_TREE "SELECT tgname, bit_or(tgtype)" ACTIVE_TRIGGERS " GROUP BY 1 ORDER BY 1";

/* Only indexes that their printed definition makes again exactly, and that no trigger might rely on. */
static const char INDEXES_SQL[] = PG_WITH_TREE
    "SELECT CASE WHEN k.oid IS NULL THEN format('DROP INDEX %s', c.oid::regclass)"
    "  ELSE format('ALTER TABLE %s DROP CONSTRAINT %I', t.oid::regclass, k.conname) END,"
    " CASE WHEN k.oid IS NULL THEN pg_get_indexdef(c.oid) ELSE format('ALTER TABLE %s ADD CONSTRAINT %I %s',"
    "  t.oid::regclass, k.conname, pg_get_constraintdef(k.oid)) END"
    " FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_class t ON t.oid = i.indrelid"
    " LEFT JOIN pg_constraint k ON k.conindid = c.oid AND k.conrelid = t.oid AND k.contype IN ('p', 'u', 'x')"
    " WHERE t.oid = $1::regclass AND t.relkind = 'r' AND NOT t.relhassubclass AND pg_has_role(t.relowner, "
    "'USAGE')"
    " AND has_schema_privilege(t.relnamespace, 'CREATE') AND NOT EXISTS (SELECT" ACTIVE_TRIGGERS ")"
    " AND i.indisvalid AND NOT i.indisclustered AND NOT i.indisreplident AND NOT i.indisexclusion"
    " AND NOT c.relispartition AND c.reltablespace = 0 AND current_setting('default_tablespace') = ''"
    " AND (k.oid IS NULL OR c.reloptions IS NULL)"
    " AND obj_description(c.oid, 'pg_class') IS NULL AND obj_description(k.oid, 'pg_constraint') IS NULL"
    " AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attstattarget >= 0)"
    " AND NOT EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = c.oid)"
    " AND NOT EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_constraint'::regclass AND refobjid = k.oid"
    "  AND deptype <> 'i') ORDER BY c.oid";

static PGresult *suspend(const Load *load, const char *sql, GError **error)
{
    g_autoptr(PGresult) statements = pg_query_about(load->pg, sql, &load->table->name, error);
    return statements && pg_run_column(load->pg, statements, SUSPEND, error) ? g_steal_pointer(&statements)
                                                                             : NULL;
}

PGresult *pg_suspend_triggers(const Load *load, GError **error)
{
    PGresult *suspended = suspend(load, TRIGGERS_SQL, error);
    if (!suspended && error && error_code(*error) == EACCES)
        error_append(error, "; only the table's owner can load with triggers=no");
    return suspended;
}

PGresult *pg_suspend_indexes(const Load *load, GError **error)
{
    return suspend(load, INDEXES_SQL, error);
}

bool pg_resume(const Load *load, const PGresult *suspended, GError **error)
{
    return !suspended || pg_run_column(load->pg, suspended, RESUME, error);
}

bool pg_note_triggers(const Load *load, int events, GError **error)
{
    g_autoptr(PGresult) triggers = pg_query_about(load->pg, FIRING_SQL, &load->table->name, error);
    g_autoptr(GString) names = g_string_new(NULL);
    for (int row = 0; row < PQntuples(triggers); row++)
        if (pg_integer(triggers, row, 1) & events)
            g_string_append_printf(names, "%s\"%s\"", names->len ? ", " : "", PQgetvalue(triggers, row, 0));
    if (names->len)
        notes_add(load->pg->base.notes,
                  "triggers on \"%s\" fired, and may have changed rows: %s; triggers=no loads without them",
                  load->table->name.name, names->str);
    return triggers != NULL;
}
