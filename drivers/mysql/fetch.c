/* Streams a result, which the server sends as text. */
#include <mysqld_error.h>

#include "driver.h"
#include "spoolfs/number.h"

typedef struct {
    RowSource source;
    Mysql *my;
    char *select;
    MYSQL_RES *result;
    uint64_t rows;
    bool has_ended;
} Fetcher;

static Value take_time(Batch *batch, TypeKind kind, const char *text, size_t length)
{
    if (memchr(text, '.', length)) {
        while (text[length - 1] == '0')
            length--;
        length -= text[length - 1] == '.';
    }
    char *copy = batch_allocate(batch, length + 3), *end = put_bytes(copy, text, length);
    end = kind == TYPE_TIMESTAMPTZ ? PUT_LITERAL(end, "+00") : end;
    return value_slice(VALUE_TEXT, copy, (size_t)(end - copy));
}

static Value take_number(Batch *batch, const Type *type, const char *text, size_t length)
{
    /* Those of ZEROFILL. */
    for (; length > 1 && *text == '0' && g_ascii_isdigit(text[1]); text++)
        length--;
    if (type->kind == TYPE_BOOLEAN)
        return value_scalar(VALUE_INTEGER, g_ascii_strtoll(text, NULL, 10));
    if (type->kind != TYPE_REAL || type->bits == 64)
        return batch_store(batch, VALUE_NUMBER, text, length);
    char *digits = batch_allocate(batch, SCALAR_TEXT_MAX);
    return value_slice(VALUE_NUMBER, digits,
                       (size_t)(single_put(digits, (float)g_ascii_strtod(text, NULL)) - digits));
}

static inline Value take_value(Batch *batch, const Type *type, const char *text, size_t length)
{
    if (!text)
        return value_null();
    if (type_is_numeric(type->kind) || type->kind == TYPE_BOOLEAN)
        return take_number(batch, type, text, length);
    if (type_is_temporal(type->kind))
        return take_time(batch, type->kind, text, length);
    return batch_store(batch,
                       type->kind == TYPE_BLOB   ? VALUE_BLOB
                       : type->kind == TYPE_JSON ? VALUE_JSON
                                                 : VALUE_TEXT,
                       text, length);
}

static bool take_row(Fetcher *self, MYSQL_ROW given, Batch *batch, size_t *bytes, GError **error)
{
    const unsigned long *lengths = mysql_fetch_lengths(self->result);
    const Column *columns = self->source.shape->columns;
    Value *row = batch_next_row(batch);
    for (size_t i = 0; i < batch->width; i++) {
        row[i] = take_value(batch, &columns[i].type, given[i], lengths[i]);
        *bytes += lengths[i];
        if (columns[i].type.kind == TYPE_TEXT && given[i] &&
            utf8_valid_length(row[i].bytes, row[i].length) < row[i].length)
            return fail(error, ERROR_DATA,
                        "column \"%s\" has text that is not UTF-8; read it as binary in a query",
                        columns[i].name);
    }
    batch_keep_row(batch, ++self->rows);
    return true;
}

/* The server only warns when it cuts a result, or gives NULL for one that is too long. */
static bool check_nothing_cut(Mysql *my, GError **error)
{
    g_autoptr(Answer) warnings =
        mysql_warning_count(my->handle) ? my_ask(my, error, "SHOW WARNINGS") : answer_new();
    for (size_t i = 0; warnings && i < warnings->count; i++) {
        int64_t code = answer_integer(warnings, i, 1);
        if (code == ER_CUT_VALUE_GROUP_CONCAT || code == ER_WARN_ALLOWED_PACKET_OVERFLOWED)
            return fail(error, ERROR_DATA, "%s; raise the server's %s", answer_text(warnings, i, 2),
                        code == ER_CUT_VALUE_GROUP_CONCAT ? "group_concat_max_len" : "max_allowed_packet");
    }
    return warnings &&
           (warnings->count < UINT16_MAX || fail(error, ERROR_DATA,
                                                 "the server gave too many warnings to tell if it cut a "
                                                 "value; change the SQL to avoid this one: %s",
                                                 answer_text(warnings, 0, 2)));
}

static bool fill_batch(Fetcher *self, Batch *batch, GError **error)
{
    Mysql *my = self->my;
    if (!self->result && !(my_send(my, self->select, error) &&
                           ((self->result = mysql_use_result(my->handle)) || my_fail(my, error))))
        return false;
    WATCH(my->watch, my->base.cancel);
    for (size_t bytes = 0;
         !self->has_ended && bytes < BATCH_BYTES && batch->rows < batch_row_limit(batch->width);) {
        MYSQL_ROW row = mysql_fetch_row(self->result);
        self->has_ended = !row;
        if (row ? !take_row(self, row, batch, &bytes, error) : mysql_errno(my->handle) && !my_fail(my, error))
            return false;
    }
    return true;
}

static Fetch fetch_rows(RowSource *source, Batch *batch, GError **error)
{
    Fetcher *self = (Fetcher *)source;
    bool had_ended = self->has_ended;
    if (!fill_batch(self, batch, error) ||
        (self->has_ended && !had_ended && !check_nothing_cut(self->my, error)))
        return FETCH_FAILED;
    return batch->rows ? FETCH_MORE : FETCH_END;
}

/* The library would otherwise read all the rest. */
static void free_fetcher(RowSource *source)
{
    Fetcher *self = (Fetcher *)source;
    if (self->result && !self->has_ended)
        my_break_off(self->my);
    mysql_free_result(self->result);
    g_free(self->select);
    g_free(self);
}

RowSource *my_fetch_rows(Mysql *my, const Shape *shape, char *select)
{
    Fetcher *self = g_new(Fetcher, 1);
    *self = (Fetcher){{shape, "row", fetch_rows, NULL, free_fetcher}, my, select};
    return &self->source;
}
