/* COPY does not advance a sequence past the keys that it loads, so the next INSERT would repeat one. */
#include "postgres.h"

/* A column's sequence is one that it owns or that its default draws on, here or in a table above it. */
static const char SEQUENCES_SQL[] =
    "WITH RECURSIVE line(oid) AS (SELECT $1::regclass::oid UNION"
    " SELECT inhparent FROM line JOIN pg_inherits ON inhrelid = line.oid),"
    " uses(sequence, relation, number) AS ("
    " SELECT objid, refobjid, refobjsubid FROM line JOIN pg_depend ON refobjid = line.oid"
    "  WHERE classid = 'pg_class'::regclass AND refclassid = classid AND deptype IN ('a', 'i')"
    " UNION SELECT refobjid, adrelid, adnum FROM line JOIN pg_attrdef d ON adrelid = line.oid"
    "  JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid AND refclassid = "
    "'pg_class'::regclass"
    "  WHERE pg_get_expr(adbin, adrelid) ~ '^[(]*nextval[(][^()]*[)]+(::[a-z]+)?$')"
    "SELECT DISTINCT attname, seqrelid::regclass, seqincrement > 0, seqmin, seqmax,"
    " has_sequence_privilege(seqrelid, 'UPDATE') AND has_sequence_privilege(seqrelid, 'SELECT')"
    "  AND has_column_privilege($1::regclass, attname, 'SELECT')"
    " FROM uses JOIN pg_sequence ON seqrelid = sequence JOIN pg_attribute ON attrelid = relation AND attnum "
    "= number";
enum { COLUMN, SEQUENCE, ASCENDS, MINIMUM, MAXIMUM, IS_PERMITTED };

static bool advance(const Load *load, const PGresult *sequences, int row, GError **error)
{
    const char *column = PQgetvalue(sequences, row, COLUMN);
    const char *sequence = PQgetvalue(sequences, row, SEQUENCE);
    if (!pg_flag(sequences, row, IS_PERMITTED)) {
        notes_add(load->pg->base.notes,
                  "sequence %s was not advanced past the loaded keys; that needs SELECT and "
                  "UPDATE on it, and SELECT on column \"%s\"",
                  sequence, column);
        return true;
    }
    bool ascends = pg_flag(sequences, row, ASCENDS);
    return pg_run(load->pg, error,
                  "SELECT setval(%Q, edge) FROM %s, (SELECT %s(%N)::int8 AS edge FROM %s WHERE %N BETWEEN %s "
                  "AND %s) keys"
                  " WHERE edge %s last_value OR (edge = last_value AND NOT is_called)",
                  sequence, sequence, ascends ? "max" : "min", column, load->own_rows, column,
                  PQgetvalue(sequences, row, MINIMUM), PQgetvalue(sequences, row, MAXIMUM),
                  ascends ? ">" : "<");
}

bool pg_advance_sequences(const Load *load, GError **error)
{
    g_autoptr(PGresult) sequences = pg_query_about(load->pg, SEQUENCES_SQL, &load->table->name, error);
    if (!sequences)
        return false;
    for (int row = 0; row < PQntuples(sequences); row++) {
        const Column *column = shape_find(load->table->shape, PQgetvalue(sequences, row, COLUMN));
        bool counts = column && pg_loads(load, column->name) && type_is_numeric(column->type.kind) &&
                      !column->type.array;
        if (counts && !advance(load, sequences, row, error))
            return false;
    }
    return true;
}
