#include "format/format.h"
#include "fuzz.h"
#include "spoolfs/ddl.h"
#include "steps/conform.h"
#include "steps/infer.h"

static const char *const SETTINGS[] = {"strict=yes",  "strict=no",   "trim=yes",
                                       "header=no",   "null=NA",     "decimal=,",
                                       "thousands=,", "delimiter=;", "date_format=%d/%m/%Y",
                                       "skip=1",      "mode=append", "encoding=windows-1252",
                                       "header=yes",  "thousands=.", "timestamp_format=%Y%m%d %T.%f",
                                       "max_errors=9"};

static const char TARGET[] =
    "CREATE TABLE t (a integer, b numeric(6,2), c real, d varchar(5), e bytea, f date, "
    "g timestamptz, h boolean, i uuid, j json, k integer[], l time, m any);";

typedef struct {
    ByteSource source;
    const uint8_t *data;
    size_t size;
    size_t piece; /* small pieces put a buffer's end everywhere */
} Memory;

static ssize_t read_memory(ByteSource *source, char *to, size_t length, G_GNUC_UNUSED GError **error)
{
    Memory *self = (Memory *)source;
    length = MIN(length, MIN(self->size, self->piece));
    memcpy(to, self->data, length);
    self->data += length;
    self->size -= length;
    return (ssize_t)length;
}

static void free_memory(ByteSource *source)
{
    g_free(source);
}

static ByteSource *open_text(const Memory *file, FileType type, const Options *options)
{
    return file_open_text(g_memdup2(file, sizeof *file), type, options);
}

static void write_batch(const Batch *batch, const Shape *shape, const Options *options)
{
    static const char *const NAMES[] = {"t.csv", "t.jsonl"};
    for (size_t i = 0; i < G_N_ELEMENTS(NAMES); i++) {
        FileType type;
        size_t stem;
        file_type_of(NAMES[i], &type, &stem);
        g_auto(Buffer) out = {0};
        RowWriter *writer = type.format->open_writer(type.format, shape, options);
        writer->encode(writer, batch, &out);
        writer->free(writer);
    }
}

static void read_rows(FileReader *reader, const ReadPlan *plan, bool loose)
{
    DatabaseDriver driver = {.has_exact_decimals = !loose, .has_untyped_columns = loose};
    RowSource *rows = &reader->source;
    g_autoptr(Shape) shape = shape_new();
    for (size_t i = 0; i < rows->shape->count; i++) {
        const Column *given = &rows->shape->columns[i];
        const Column *known = plan->target ? shape_find(plan->target, given->name) : NULL;
        shape_add_copy(shape, known ? known : given);
    }
    bool doubt = reader->decimal_in_doubt;
    g_autoptr(RowStep) step =
        plan->target ? conform_step_new(&(ConformPlan){shape, &driver, plan->options, "line", doubt, NULL})
                     : infer_step_new(shape, &driver, plan->options, doubt, NULL);
    g_autoptr(Batch) batch = batch_new(shape->count);
    for (; rows->fetch(rows, batch, NULL) == FETCH_MORE; batch_reset(batch)) {
        batch->tolerant = plan->options->max_errors > 0;
        if (!rows->decode(rows, batch, NULL) || !step->apply(step, batch, NULL))
            return;
        if (!plan->target)
            write_batch(batch, shape, plan->options);
    }
    step->finish(step, NULL);
}

/* Making these costs more than reading a small file, so each is made once. */
static const Options *options_for(size_t setting)
{
    static Options *made[G_N_ELEMENTS(SETTINGS)];
    if (!made[setting]) {
        made[setting] = options_new();
        options_set_pair(made[setting], SETTINGS[setting], SCOPE_JOB, NULL);
    }
    return made[setting];
}

static const Shape *target_for(bool loose)
{
    static Table *made[2];
    if (!made[loose]) {
        made[loose] = ddl_parse(TARGET, NULL);
        for (size_t i = 0; loose && i < made[loose]->shape->count; i++)
            made[loose]->shape->columns[i].storage = (Storage)(STORAGE_AS_GIVEN + (i + 2) % 4);
    }
    return made[loose]->shape;
}

void fuzz_file(const char *name, const uint8_t *data, size_t size)
{
    FileType type;
    size_t stem;
    if (!size || !file_type_of(name, &type, &stem))
        return;
    bool existing = data[0] & 0x10;
    bool loose = data[0] & 0x20;
    Memory file = {{.read = read_memory, .free = free_memory}, data + 1, size - 1, data[0] & 0x80 ? 7 : size};
    const Options *options = options_for(data[0] % G_N_ELEMENTS(SETTINGS));
    ReadPlan plan = {options, existing ? target_for(loose) : NULL, .appending = options->mode == MODE_APPEND};
    g_autoptr(Shape) named = NULL;
    if (type.format->find_columns) {
        g_autoptr(ByteSource) text = open_text(&file, type, options);
        plan.named = named = type.format->find_columns(text, &plan, UINT64_MAX, NULL);
        if (!named)
            return;
    }
    g_autoptr(ByteSource) text = open_text(&file, type, options);
    FileReader *reader = type.format->open_reader(type.format, text, &plan, NULL);
    if (!reader)
        return;
    read_rows(reader, &plan, loose);
    row_source_free(&reader->source);
}
