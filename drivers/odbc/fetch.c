/* Streams a result. Where every column has a bound, rows come in blocks. Otherwise each value is read in
 * pieces, which few drivers allow within a block. */
#include <math.h>

#include "driver.h"
#include "spoolfs/number.h"

enum { SHORT_BYTES = 128, BYTES_OF_A_CHARACTER = 4, BLOCK_BYTES = 1 << 20, MOST_BLOCK_ROWS = 1000 };

typedef struct {
    SQLSMALLINT form;
    size_t room; /* for a value; 0 if it has no bound */
    char *values;
    SQLLEN *lengths;
} Field;

typedef struct {
    RowSource source;
    Statement statement;
    char *select; /* until it has run */
    Field *fields;
    size_t block_rows; /* 0 for none */
    SQLULEN fetched;
    Buffer piece;
    uint64_t seen, first, end;
} Fetcher;

static Field plan_field(const Product *product, const Type *type)
{
    if (type->kind == TYPE_REAL && !product->select_real)
        return (Field){SQL_C_DOUBLE, sizeof(double)};
    bool is_long = product->has_loose_types || type->kind == TYPE_BLOB || type->kind == TYPE_JSON ||
                   ((type->kind == TYPE_TEXT || type->kind == TYPE_DECIMAL) && !type->size);
    bool is_bytes = type->kind == TYPE_BLOB || (type->kind == TYPE_TEXT && product->select_bytes);
    return (Field){is_bytes ? SQL_C_BINARY : SQL_C_CHAR,
                   is_long ? 0 : SHORT_BYTES + BYTES_OF_A_CHARACTER * (size_t)type->size};
}

static bool bind_block(Fetcher *self, GError **error)
{
    size_t width = self->source.shape->count, row_bytes = 1;
    SQLHSTMT handle = self->statement.handle;
    for (size_t i = 0; i < width; i++) {
        if (!self->fields[i].room)
            return true;
        row_bytes += self->fields[i].room;
    }
    size_t rows = CLAMP(BLOCK_BYTES / row_bytes, 1, MOST_BLOCK_ROWS);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): ODBC passes numbers so */
    if (SQLSetStmtAttr(handle, SQL_ATTR_ROW_ARRAY_SIZE, (SQLPOINTER)rows, 0) == SQL_ERROR)
        return true;
    self->block_rows = rows;
    bool done = statement_check(&self->statement,
                                SQLSetStmtAttr(handle, SQL_ATTR_ROWS_FETCHED_PTR, &self->fetched, 0), error);
    for (Field *field = self->fields; done && field < self->fields + width; field++) {
        field->values = g_malloc0(rows * field->room);
        field->lengths = g_new0(SQLLEN, rows);
        done = statement_check(&self->statement,
                               SQLBindCol(handle, (SQLUSMALLINT)(field - self->fields + 1), field->form,
                                          field->values, (SQLLEN)field->room, field->lengths),
                               error);
    }
    return done;
}

static Value take_real(Batch *batch, const Type *type, double real)
{
    if (type->bits == 64 || !isfinite(real))
        return value_real(real);
    char *digits = batch_allocate(batch, SCALAR_TEXT_MAX);
    return value_slice(VALUE_NUMBER, digits, (size_t)(single_put(digits, (float)real) - digits));
}

/* Some drivers write .5, and what is no number stays the text that it is. */
static Value take_number(Batch *batch, const Type *type, Value text)
{
    Decimal decimal;
    double real;
    if (type->kind == TYPE_REAL && nonfinite_parse(text.bytes, text.length, &real))
        return value_real(real);
    if (!decimal_parse(text.bytes, text.length, &decimal))
        return text;
    if (type->kind == TYPE_REAL && (decimal.has_point || decimal.has_exponent)) {
        decimal_to_real(&decimal, 64, &real);
        return take_real(batch, type, real);
    }
    char *digits = batch_allocate(batch, text.length + 1), *end = put_bytes(digits, "-", decimal.negative);
    const char *rest = text.bytes + decimal.negative + decimal.has_plus;
    for (; decimal.whole_length > 1 && *rest == '0'; rest++)
        decimal.whole_length--;
    end = put_bytes(put_bytes(end, "0", !decimal.whole_length), rest,
                    (size_t)(text.bytes + text.length - rest));
    return value_slice(VALUE_NUMBER, digits, (size_t)(end - digits));
}

static Value take_time(Batch *batch, const Type *type, const char *text, size_t length)
{
    bool has_zone = length > 3 && text[length - 3] == '+';
    if (memchr(text, '.', length) && !has_zone) {
        while (text[length - 1] == '0')
            length--;
        length -= text[length - 1] == '.';
    }
    char *copy = batch_allocate(batch, length + 3), *end = put_bytes(copy, text, length);
    end = type->kind == TYPE_TIMESTAMPTZ && !has_zone && length && g_ascii_isdigit(end[-1])
              ? PUT_LITERAL(end, "+00")
              : end;
    return value_slice(VALUE_TEXT, copy, (size_t)(end - copy));
}

static bool take_value(const Fetcher *self, Batch *batch, size_t i, const char *bytes, size_t length,
                       GError **error)
{
    const Column *column = &self->source.shape->columns[i];
    const Type *type = &column->type;
    Value *value = &batch_next_row(batch)[i];
    double real;
    if (self->fields[i].form == SQL_C_DOUBLE) {
        memcpy(&real, bytes, sizeof real);
        *value = take_real(batch, type, real);
        return true;
    }
    bool is_as_stored = self->statement.odbc->product->has_loose_types;
    *value = type_is_temporal(type->kind) && !is_as_stored
                 ? take_time(batch, type, bytes, length)
                 : batch_store(batch,
                               type->kind == TYPE_BLOB                    ? VALUE_BLOB
                               : type->kind == TYPE_JSON && !is_as_stored ? VALUE_JSON
                                                                          : VALUE_TEXT,
                               bytes, length);
    if (value->kind != VALUE_BLOB && utf8_valid_length(value->bytes, value->length) < value->length)
        return fail(error, ERROR_DATA,
                    "column \"%s\" has text that is not UTF-8; set the ODBC driver's character set to that",
                    column->name);
    /* A digit, or from MariaDB's BIT(1) the bit itself. */
    if (type->kind == TYPE_BOOLEAN && length == 1 && ((guchar)*bytes <= 1 || *bytes == '0' || *bytes == '1'))
        *value = value_scalar(VALUE_BOOLEAN, *bytes & 1);
    else if (type_is_numeric(type->kind))
        *value = take_number(batch, type, *value);
    return true;
}

static bool take_row(Fetcher *self, Batch *batch, size_t r, size_t *bytes, GError **error)
{
    for (size_t i = 0; i < batch->width; i++) {
        const Field *field = &self->fields[i];
        bool is_null = self->block_rows && field->lengths[r] == SQL_NULL_DATA;
        if (!self->block_rows &&
            !statement_read(&self->statement, i, field->form, &self->piece, &is_null, error))
            return false;
        size_t length = is_null ? 0 : self->block_rows ? (size_t)field->lengths[r] : self->piece.length;
        if (self->block_rows && field->form == SQL_C_CHAR && length >= field->room)
            return fail(error, EIO,
                        "a value of column \"%s\" is longer than its type allows; read it through a query "
                        "that casts it to long text",
                        self->source.shape->columns[i].name);
        batch_next_row(batch)[i] = value_null();
        if (!is_null &&
            !take_value(self, batch, i, self->block_rows ? field->values + r * field->room : self->piece.data,
                        length, error))
            return false;
        *bytes += length;
    }
    batch_keep_row(batch, self->seen - self->first);
    return true;
}

static Fetch fetch_rows(RowSource *source, Batch *batch, GError **error)
{
    Fetcher *self = (Fetcher *)source;
    g_autofree char *select = g_steal_pointer(&self->select);
    if (select && !(statement_run(&self->statement, select, error) && bind_block(self, error)))
        return FETCH_FAILED;
    WATCH_STATEMENT(&self->statement);
    for (size_t bytes = 0;
         self->seen < self->end && bytes < BATCH_BYTES && batch->rows < batch_row_limit(batch->width);) {
        SQLRETURN outcome = SQLFetch(self->statement.handle);
        /* In a block, an error in one row counts as a remark. */
        if (outcome == SQL_SUCCESS_WITH_INFO && self->block_rows)
            outcome = SQL_ERROR;
        if (!statement_check(&self->statement, outcome, error) ||
            !cancel_check(self->statement.odbc->base.cancel, error))
            return FETCH_FAILED;
        self->end = outcome == SQL_NO_DATA ? 0 : self->end;
        for (size_t r = 0; r < (self->block_rows ? self->fetched : 1) && self->seen < self->end; r++)
            if (self->seen++ >= self->first && !take_row(self, batch, r, &bytes, error))
                return FETCH_FAILED;
    }
    return batch->rows ? FETCH_MORE : FETCH_END;
}

static void free_fetcher(RowSource *source)
{
    Fetcher *self = (Fetcher *)source;
    statement_clear(&self->statement);
    for (Field *field = self->fields; field->form; field++) {
        g_free(field->values);
        g_free(field->lengths);
    }
    g_free(self->fields);
    buffer_clear(&self->piece);
    g_free(self->select);
    g_free(self);
}

RowSource *odbc_fetch_rows(Statement *statement, char *select, const Selection *selection)
{
    const Shape *shape = selection->shape;
    Fetcher *self = g_new(Fetcher, 1);
    *self = (Fetcher){
        {shape, "row", fetch_rows, NULL, free_fetcher},
        *statement,
        select,
        g_new0(Field, shape->count + 1),
        .first = (uint64_t)selection->offset,
        selection->limit == NO_COUNT ? UINT64_MAX : (uint64_t)selection->offset + (uint64_t)selection->limit};
    for (size_t i = 0; i < shape->count; i++)
        self->fields[i] = plan_field(statement->odbc->product, &shape->columns[i].type);
    *statement = (Statement){0};
    return &self->source;
}
