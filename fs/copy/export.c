/* Each worker takes shards in order, and formats each into its piece of the text. Where the file
 * is compressed or in another encoding, one more thread reads that text as it grows and writes the file. */
#include "copy/export.h"

#include "copy/file_sink.h"
#include "copy/pump.h"
#include "steps/fingerprint.h"
#include "steps/present.h"

struct Export {
    Rereadable text_bytes; /* for the filter */
    ExportRequest request;
    Cancel cancel;
    pthread_t thread;
    Output *text;
    Output *file; /* the same, unless there is a filter */

    Supply *supply;
    RowWriter *writer;

    atomic_size_t next_piece;
    _Atomic uint64_t fingerprint;
    _Atomic(GError *) error; /* the first */
};

static void give_up(Export *export, GError *error)
{
    GError *none = NULL;
    if (!atomic_compare_exchange_strong(&export->error, &none, error))
        g_error_free(error);
    cancel_request(&export->cancel, "another part of the export failed");
}

static bool export_piece(Export *export, size_t worker, size_t piece, GError **error)
{
    Supply *supply = export->supply;
    const ExportRequest *request = &export->request;
    g_autoptr(ByteSink) bytes = output_open_piece(export->text, piece, error);
    if (!bytes || (piece == 0 && !format_write_header(export->writer, bytes, error)))
        return false;
    g_autoptr(RowStep) fingerprint = request->fingerprint ? fingerprint_step_new(&export->fingerprint) : NULL;
    g_autoptr(RowStep) present = present_step_new(supply->shape, request->supplier->options,
                                                  request->supplier->type.format->delimiter);
    FormatSink sink = format_sink_of(export->writer, bytes);
    Pump pump = {NULL,
                 {NULL, fingerprint, present},
                 &sink.sink,
                 supply->workers == 1 ? pump_usual_helpers() : 0,
                 &export->cancel};
    return supply->pump(supply, worker, piece, &pump, error) && bytes->finish(bytes, error);
}

typedef struct {
    Export *export;
    size_t number;
    pthread_t thread;
} Worker;

static void *work(void *argument)
{
    Worker *worker = argument;
    Export *export = worker->export;
    GError *error = NULL;
    for (size_t piece; !error && (piece = export->next_piece++) < export->supply->pieces;)
        export_piece(export, worker->number, piece, &error);
    if (error)
        give_up(export, error);
    return NULL;
}

static void export_text(Export *export, Notes *notes)
{
    Supplier *supplier = export->request.supplier;
    GError *error = NULL;
    Supply *supply = export->supply = supplier->begin(supplier, &export->cancel, notes, &error);
    if (!supply) {
        give_up(export, error);
        return;
    }
    export->writer =
        supplier->type.format->open_writer(supplier->type.format, supply->shape, supplier->options);
    output_set_pieces(export->text, supply->pieces);
    if (supply->holds_nothing) {
        output_pace(export->text, &export->cancel);
        output_pace(export->file, &export->cancel);
    }

    Worker workers[SUPPLY_MAX_WORKERS] = {{export}};
    size_t count = MIN(supply->workers, supply->pieces);
    for (size_t i = 1; i < count; i++) {
        workers[i] = (Worker){export, i};
        workers[i].thread = thread_start(work, &workers[i]);
    }
    work(workers);
    for (size_t i = 1; i < count; i++)
        pthread_join(workers[i].thread, NULL);
    export->writer->free(export->writer);
    supply->free(supply);
}

static ssize_t read_text_at(Rereadable *bytes, uint64_t offset, char *to, size_t length, GError **error)
{
    Export *export = (Export *)bytes;
    return output_read(export->text, offset, to, length, &export->cancel, error);
}

static void *filter_text(void *argument)
{
    Export *export = argument;
    GError *error = NULL;
    output_set_pieces(export->file, 1);
    ByteSink *piece = output_open_piece(export->file, 0, &error);
    if (piece) {
        g_autoptr(ByteSource) text = rereadable_open(&export->text_bytes);
        g_autoptr(ByteSink) file =
            file_create_text(piece, export->request.supplier->type, export->request.supplier->options);
        bytes_copy(text, file, &error);
    }
    if (error)
        give_up(export, error);
    return NULL;
}

static void *run_export(void *argument)
{
    Export *export = argument;
    bool filtered = export->file != export->text;
    pthread_t filter = filtered ? thread_start(filter_text, export) : pthread_self();
    g_autoptr(Notes) notes = notes_new();
    export_text(export, notes);
    if (filtered) {
        output_end(export->text, export->error ? g_error_copy(export->error) : NULL);
        pthread_join(filter, NULL);
        g_clear_pointer(&export->text, output_free);
    }
    ExportResult result = {export->error, notes, output_length(export->file), export->fingerprint};
    export->request.on_end(export->request.context, &result);
    output_end(export->file, export->error);
    return NULL;
}

Export *export_start(const ExportRequest *request)
{
    Export *export = g_new(Export, 1);
    bool filtered = request->supplier->type.compressed || request->supplier->options->encoding;
    *export = (Export){{read_text_at},
                       *request,
                       {.parent = request->cancel},
                       .text = output_new(request->spools, filtered || request->read_once)};
    export->file = filtered ? output_new(request->spools, false) : export->text;
    export->thread = thread_start(run_export, export);
    return export;
}

Output *export_output(Export *export)
{
    return export->file;
}

void export_free(Export *export)
{
    if (!export)
        return;
    cancel_request(&export->cancel, "the file was closed");
    pthread_join(export->thread, NULL);
    output_free(export->file);
    g_free(export);
}
