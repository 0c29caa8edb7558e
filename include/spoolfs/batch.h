/* Rows travel in batches that are filled, emptied and filled again, so a value costs no allocation. */
#pragma once

#include "spoolfs/shape.h"
#include "spoolfs/value.h"

/* A source stops filling a batch at either bound. They keep a batch within a core's cache. */
enum { BATCH_BYTES = 128 * 1024, BATCH_VALUES = 32 * 1024 };

/* The rules that any row may break. All others have the name of a check or a constraint. */
#define RULE_FORMAT "format"     /* it cannot be divided into its values */
#define RULE_STEP "step"         /* a step cannot handle it */
#define RULE_TYPE "type"         /* a value does not fit its column */
#define RULE_DATABASE "database" /* the database refused it, for a reason of its own */

/* Otherwise the row never got the columns of its feed. */
static inline bool rule_sees_columns(const char *rule)
{
    return strcmp(rule, RULE_FORMAT) != 0 && strcmp(rule, RULE_STEP) != 0;
}

/* A row that was set aside under max_errors. */
typedef struct {
    uint64_t line;
    char *rule;
    char *reason;
    char **values; /* as text, with NULL for NULL */
    size_t count;
    /* The rest is known only to the process that read the row. */
    uint64_t id;
    Value *forms;       /* each value's kind and flags, and the length of its text */
    const Shape *shape; /* names the values, if its rule sees columns */
} Reject;

typedef struct {
    size_t width; /* values in a row */
    size_t rows;
    Value *values;      /* row after row */
    uint64_t *lines;    /* for each row, its line in its file or its position in its table */
    size_t capacity;    /* in rows */
    size_t widest;      /* that the capacity holds for */
    uint64_t line_base; /* sets its lines apart from those of earlier files in the same feed */

    Buffer raw;          /* what the source fetched and has yet to decode */
    uint64_t first_line; /* of raw */
    Buffer encoded;      /* the rows as the sink will write them */

    bool tolerant;      /* bad rows go to rejects, and are no failure */
    GPtrArray *rejects; /* of Reject */

    GPtrArray *blocks; /* memory that batch_allocate has handed out; the last block is in use */
    char *free;
    size_t free_length;
} Batch;

Batch *batch_new(size_t width);
void batch_free(Batch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Batch, batch_free)
void batch_reset(Batch *batch);

/* For a batch without rows. */
void batch_set_width(Batch *batch, size_t width);
/* Gives each row new columns: the old one at each of these positions, or NULL for SIZE_MAX. */
void batch_arrange(Batch *batch, size_t width, const size_t *positions);

void batch_grow(Batch *batch);
void batch_add_block(Batch *batch, size_t length);

static inline Value *batch_row(const Batch *batch, size_t row)
{
    return batch->values + row * batch->width;
}

/* Rises through a feed, and is the same whenever that is read again. */
static inline uint64_t batch_row_id(const Batch *batch, size_t row)
{
    return batch->line_base + batch->lines[row];
}

/* Room for one more row. It counts once batch_keep_row is called. */
static inline Value *batch_next_row(Batch *batch)
{
    if (G_UNLIKELY(batch->rows == batch->capacity))
        batch_grow(batch);
    return batch_row(batch, batch->rows);
}

static inline void batch_keep_row(Batch *batch, uint64_t line)
{
    batch->lines[batch->rows++] = line;
}

/* For closing the gaps that dropped rows leave. */
static inline void batch_move_row(Batch *batch, size_t to, size_t from)
{
    if (to == from)
        return;
    memcpy(batch_row(batch, to), batch_row(batch, from), batch->width * sizeof(Value));
    batch->lines[to] = batch->lines[from];
}

static inline size_t batch_row_limit(size_t width)
{
    return BATCH_VALUES / (width ? width : 1) + 1;
}

/* Memory that lives until the batch is reset. Like a Buffer's, it has slack after it. */
static inline char *batch_allocate(Batch *batch, size_t length)
{
    if (G_UNLIKELY(length >= batch->free_length))
        batch_add_block(batch, length);
    char *memory = batch->free;
    batch->free += length;
    batch->free_length -= length;
    return memory;
}

static inline Value batch_store(Batch *batch, ValueKind kind, const char *bytes, size_t length)
{
    char *copy = batch_allocate(batch, length);
    put_bytes(copy, bytes, length);
    return value_slice(kind, copy, length);
}

/* Disposes of a bad row, and takes `cause`: true if the batch is tolerant and the row was set aside, and
 * otherwise false, with the cause as the error. */
bool batch_reject(Batch *batch, uint64_t line, const Value *values, size_t count, const char *rule,
                  GError *cause, GError **error);
