/* A load is one prepared INSERT, which gets arrays of rows. An upsert goes row by row, since there is no
 * standard statement for it. */
#include "driver.h"

enum { ARRAY_BYTES = 4 << 20, LONGEST_SHORT_VALUE = 4000 };

typedef struct {
    Statement statement;
    GArray *columns; /* for each marker, its place in a row */
} Prepared;

typedef struct {
    RowSink sink;
    const LoadPlan *plan;
    Prepared insert, find, update;
    Buffer values, lengths;
    uint64_t sent;
    bool is_searching; /* for the row that was refused */
} Loader;

static size_t room_for(const Value *value)
{
    return (value_has_bytes(value) ? value->length : SCALAR_TEXT_MAX) + sizeof(double);
}

/* All but floats and binary goes as text, which the database reads exactly. */
static SQLLEN put_value(char *to, const Value *value, const Odbc *odbc)
{
    Value plain = *value;
    plain.kind = plain.kind == VALUE_BOOLEAN                                            ? VALUE_INTEGER
                 : plain.kind == VALUE_TIMESTAMPTZ && odbc->product->has_utc_timestamps ? VALUE_TIMESTAMP
                                                                                        : plain.kind;
    if (plain.kind == VALUE_NULL)
        return SQL_NULL_DATA;
    char *end = plain.kind == VALUE_REAL  ? put_bytes(to, (const char *)&plain.real, sizeof(double))
                : value_has_bytes(&plain) ? put_bytes(to, plain.bytes, plain.length)
                                          : value_put_text(to, &plain);
    if (plain.kind != VALUE_REAL)
        *end = '\0';
    return end - to;
}

/* How many rows from the first fit in the arrays, and how much room each value then has. */
static size_t measure(const Batch *batch, size_t first, size_t most, size_t *rooms)
{
    size_t rows = 0;
    memset(rooms, 0, batch->width * sizeof *rooms);
    for (; rows < most; rows++) {
        const Value *row = batch_row(batch, first + rows);
        size_t bytes = 0;
        for (size_t i = 0; i < batch->width; i++)
            bytes += MAX(rooms[i], room_for(&row[i]));
        if (rows && bytes * (rows + 1) > ARRAY_BYTES)
            break;
        for (size_t i = 0; i < batch->width; i++)
            rooms[i] = MAX(rooms[i], room_for(&row[i])) / sizeof(double) * sizeof(double);
    }
    return rows;
}

static bool bind_column(Loader *self, const Prepared *prepared, guint marker, const Batch *batch,
                        size_t first, size_t rows, size_t room, GError **error)
{
    size_t place = g_array_index(prepared->columns, size_t, marker);
    const Column *column = &self->plan->shape->columns[place];
    bool is_real = column->type.kind == TYPE_REAL, is_blob = column->type.kind == TYPE_BLOB,
         is_long = room > LONGEST_SHORT_VALUE;
    char *values = self->values.data + self->values.length;
    SQLLEN *lengths = (SQLLEN *)(void *)self->lengths.data + marker * rows;
    room = is_real ? sizeof(double) : room;
    self->values.length += rows * room;
    for (size_t r = 0; r < rows; r++) {
        const Value *value = &batch_row(batch, first + r)[place];
        if (value->kind == VALUE_FIELD && (is_real || is_blob))
            return fail(error, ERROR_DATA,
                        "column \"%s\" has a value that is not of its type, even under strict=no; correct it",
                        column->name);
        lengths[r] = put_value(values + r * room, value, prepared->statement.odbc);
    }
    int form = is_real ? SQL_C_DOUBLE : is_blob ? SQL_C_BINARY : SQL_C_CHAR;
    int code = is_real   ? SQL_DOUBLE
               : is_blob ? (is_long ? SQL_LONGVARBINARY : SQL_VARBINARY)
               : is_long ? SQL_LONGVARCHAR
                         : SQL_VARCHAR;
    return statement_check(&prepared->statement,
                           SQLBindParameter(prepared->statement.handle, (SQLUSMALLINT)(marker + 1),
                                            SQL_PARAM_INPUT, (SQLSMALLINT)form, (SQLSMALLINT)code,
                                            is_real ? 0 : room, 0, values, (SQLLEN)room, lengths),
                           error);
}

/* Gives how many rows it has sent, or 0. */
static size_t execute(Loader *self, Prepared *prepared, const Batch *batch, size_t first, size_t most,
                      GError **error)
{
    SQLHSTMT handle = prepared->statement.handle;
    g_autofree size_t *rooms = g_new(size_t, batch->width + 1);
    size_t rows = measure(batch, first, most, rooms), bytes = 0;
    g_autofree SQLUSMALLINT *states = g_new0(SQLUSMALLINT, rows + 1);
    SQLULEN processed = 0;
    for (size_t i = 0; i < batch->width; i++)
        bytes += rows * rooms[i];
    self->values.length = 0;
    buffer_reserve(&self->values, bytes);
    buffer_reserve(&self->lengths, batch->width * rows * sizeof(SQLLEN));
    SQLFreeStmt(handle, SQL_CLOSE);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): ODBC passes numbers so */
    if (SQLSetStmtAttr(handle, SQL_ATTR_PARAMSET_SIZE, (SQLPOINTER)rows, 0) != SQL_SUCCESS)
        rows = 1;
    for (guint marker = 0; marker < prepared->columns->len; marker++)
        if (!bind_column(self, prepared, marker, batch, first, rows,
                         rooms[g_array_index(prepared->columns, size_t, marker)], error))
            return 0;
    SQLSetStmtAttr(handle, SQL_ATTR_PARAM_STATUS_PTR, states, 0);
    SQLSetStmtAttr(handle, SQL_ATTR_PARAMS_PROCESSED_PTR, &processed, 0);
    WATCH_STATEMENT(&prepared->statement);
    SQLRETURN outcome = SQLExecute(handle);
    size_t failures = 0, failed = 0;
    for (size_t r = rows; r-- > 0;)
        if (states[r] == SQL_PARAM_ERROR && ++failures)
            failed = r;
    /* A remark is of a value that was cut or changed. */
    bool is_refused = failures || (outcome == SQL_SUCCESS_WITH_INFO && self->plan->options->strict);
    bool done = statement_check(&prepared->statement, (SQLRETURN)(is_refused ? SQL_ERROR : outcome), error);
    SQLSetStmtAttr(handle, SQL_ATTR_PARAM_STATUS_PTR, NULL, 0);
    SQLSetStmtAttr(handle, SQL_ATTR_PARAMS_PROCESSED_PTR, NULL, 0);
    self->sink.blame =
        (Blame){done || (rows > 1 && failures != 1) ? 0 : self->sent + failed + 1, .is_of_a_row = !done};
    return done ? rows : 0;
}

static size_t upsert(Loader *self, const Batch *batch, size_t row, GError **error)
{
    g_autoptr(Answer) found = execute(self, &self->find, batch, row, 1, error)
                                  ? statement_collect(&self->find.statement, SQL_SUCCESS, error)
                                  : NULL;
    if (!found)
        return 0;
    SQLFreeStmt(self->find.statement.handle, SQL_CLOSE);
    Prepared *change = found->count ? &self->update : &self->insert;
    return change->columns ? execute(self, change, batch, row, 1, error) : 1;
}

/* Few drivers say which row of an array was refused. So the array is taken back and sent row by row. */
static size_t insert(Loader *self, const Batch *batch, size_t first, GError **error)
{
    Odbc *odbc = self->insert.statement.odbc;
    size_t most = self->is_searching || odbc->product->has_broken_arrays ? 1 : batch->rows - first;
    if (most == 1 || !odbc->product->has_savepoints)
        return execute(self, &self->insert, batch, first, most, error);
    if (!odbc_savepoint(&odbc->base, SAVEPOINT_SET, error))
        return 0;
    size_t count = execute(self, &self->insert, batch, first, most, error);
    if (count)
        return odbc_savepoint(&odbc->base, SAVEPOINT_KEEP, error) ? count : 0;
    if ((*error)->code != ERROR_DATA || !odbc_savepoint(&odbc->base, SAVEPOINT_UNDO, NULL))
        return 0;
    g_clear_error(error);
    self->is_searching = true;
    return execute(self, &self->insert, batch, first, 1, error);
}

static bool write_rows(RowSink *sink, Batch *batch, GError **error)
{
    Loader *self = (Loader *)sink;
    self->is_searching = false;
    for (size_t first = 0, count; first < batch->rows; first += count, self->sent += count)
        if (!(count =
                  self->find.columns ? upsert(self, batch, first, error) : insert(self, batch, first, error)))
            return false;
    return true;
}

static bool finish_load(G_GNUC_UNUSED RowSink *sink, G_GNUC_UNUSED GError **error)
{
    return true;
}

static void free_loader(RowSink *sink)
{
    Loader *self = (Loader *)sink;
    Prepared *all[] = {&self->insert, &self->find, &self->update};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++) {
        statement_clear(&all[i]->statement);
        g_clear_pointer(&all[i]->columns, g_array_unref);
    }
    buffer_clear(&self->values);
    buffer_clear(&self->lengths);
    g_free(self);
}

typedef enum { ALL_COLUMNS, KEY_COLUMNS, OTHER_COLUMNS } Which;

/* Adds those columns to the statement's markers, and gives them in this form, with the separator between. */
static char *list_markers(const LoadPlan *plan, Prepared *prepared, Which which, const char *form,
                          const char *separator)
{
    GString *sql = g_string_new(NULL);
    for (size_t i = 0; i < plan->shape->count; i++) {
        const char *name = plan->shape->columns[i].name;
        if ((plan->shape->columns[i].generated_sql && which != KEY_COLUMNS) ||
            (which != ALL_COLUMNS &&
             g_strv_contains((const char *const *)plan->key, name) != (which == KEY_COLUMNS)))
            continue;
        prepared->columns = prepared->columns ? prepared->columns : g_array_new(false, false, sizeof(size_t));
        g_array_append_val(prepared->columns, i);
        sql_append(g_string_append(sql, sql->len ? separator : ""), form, name);
    }
    return g_string_free(sql, false);
}

static bool prepare(Odbc *odbc, Prepared *prepared, char *ours, GError **error)
{
    g_autofree char *owned = ours, *sql = odbc_requote(odbc, owned);
    prepared->statement = statement_of(odbc);
    return statement_check(&prepared->statement,
                           SQLPrepare(prepared->statement.handle, (SQLCHAR *)sql, SQL_NTS), error);
}

static bool prepare_upsert(Odbc *odbc, Loader *self, const char *table, GError **error)
{
    g_autofree char *match = list_markers(self->plan, &self->find, KEY_COLUMNS, "%N = ?", " AND ");
    g_autofree char *settings = list_markers(self->plan, &self->update, OTHER_COLUMNS, "%N = ?", ", ");
    if (*settings)
        g_free(list_markers(self->plan, &self->update, KEY_COLUMNS, "", ""));
    return prepare(odbc, &self->find, sql_format("SELECT 1 FROM %s WHERE %s", table, match), error) &&
           (!*settings || prepare(odbc, &self->update,
                                  sql_format("UPDATE %s SET %s WHERE %s", table, settings, match), error));
}

static bool check_keeps_values(Odbc *odbc, const LoadPlan *plan, GError **error)
{
    g_autoptr(Answer) coerced = odbc_ask_about(
        odbc, plan->options->strict ? odbc->product->find_coerced : NULL, &plan->table->name, error);
    for (size_t i = 0; coerced && i < coerced->count; i++)
        if (shape_find(plan->shape, answer_text(coerced, i, 0)))
            return fail(
                error, ERROR_DATA,
                "column \"%s\" is %s, which may change a value where ODBC cannot see it; use a mysql:// "
                "source, or set strict=no",
                answer_text(coerced, i, 0), answer_text(coerced, i, 1));
    return coerced != NULL;
}

RowSink *odbc_write(Connection *db, const LoadPlan *plan, GError **error)
{
    Odbc *odbc = odbc_of(db);
    Loader *self = g_new(Loader, 1);
    *self = (Loader){{NULL, write_rows, finish_load, free_loader}, plan};
    g_autofree char *table = odbc_name_table(odbc, &plan->table->name),
                    *markers = list_markers(plan, &self->insert, ALL_COLUMNS, "?", ", ");
    g_auto(GStrv) names = shape_written_names(plan->shape);
    if (check_keeps_values(odbc, plan, error) &&
        (!mode_replaces(plan->mode) || (odbc_check_no_cascade(odbc, &plan->table->name, error) &&
                                        odbc_run(odbc, error, "DELETE FROM %s", table))) &&
        prepare(odbc, &self->insert, sql_format("INSERT INTO %s (%L) VALUES (%s)", table, names, markers),
                error) &&
        (plan->mode != MODE_UPSERT || prepare_upsert(odbc, self, table, error)))
        return &self->sink;
    free_loader(&self->sink);
    return NULL;
}

/* The database judges its keys as it will, and refuses what they do not allow. */
bool odbc_defer_references(G_GNUC_UNUSED Connection *db, G_GNUC_UNUSED const TableName *tables,
                           G_GNUC_UNUSED size_t count, G_GNUC_UNUSED GError **error)
{
    return true;
}

bool odbc_restore_references(G_GNUC_UNUSED Connection *db, G_GNUC_UNUSED GError **error)
{
    return true;
}
