#include "copy/output.h"

/* Beyond one for each writer. A reader may come back a little, as the kernel does when it reads ahead. */
enum { SPARE_SPOOLS = 4, LOOK_BACK_BYTES = 1 << 20 };
enum { AHEAD_BYTES = 4 << 20, PACED_PIECE_BYTES = 4 << 20 };

/* A spool, which holds pieces end to end, and takes one at a time. */
typedef struct {
    Spool *spool;
    uint64_t end;
    size_t last_piece;
    bool busy;
} Shelf;

typedef struct {
    const Spool *spool;
    uint64_t start; /* in the spool */
    uint64_t length;
    uint64_t offset; /* in the file, once every piece before it is complete */
    bool complete;
} Piece;

struct Output {
    SpoolFolder *folder;
    bool read_once;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t grown, asked;
    GPtrArray *shelves;
    Piece *pieces;
    size_t count;
    size_t head;       /* the first piece that is not complete, or else the last */
    uint64_t readable; /* bytes up to the first hole */
    uint64_t awaited;  /* the least that a reader is waiting for */
    uint64_t passed;   /* what lies before this may be overwritten */
    uint64_t wanted;   /* the most that any reader has asked for */
    Cancel *pace;      /* or NULL */
    bool ended;
    GError *error;
};

static void shelf_free(void *shelf)
{
    spool_free(((Shelf *)shelf)->spool);
    g_free(shelf);
}

Output *output_new(SpoolFolder *folder, bool read_once)
{
    Output *output = g_new(Output, 1);
    *output = (Output){folder,
                       read_once,
                       PTHREAD_MUTEX_INITIALIZER,
                       PTHREAD_COND_INITIALIZER,
                       PTHREAD_COND_INITIALIZER,
                       g_ptr_array_new_with_free_func(shelf_free)};
    return output;
}

void output_free(Output *output)
{
    if (!output)
        return;
    g_ptr_array_unref(output->shelves);
    g_free(output->pieces);
    g_clear_error(&output->error);
    g_free(output);
}

void output_set_pieces(Output *output, size_t count)
{
    HOLD(&output->lock);
    output->pieces = g_new0(Piece, count);
    output->count = count;
}

void output_pace(Output *output, Cancel *cancel)
{
    HOLD(&output->lock);
    output->pace = cancel;
}

/* With the lock held. */
static Shelf *choose_shelf(Output *output, GError **error)
{
    Shelf *latest = NULL;
    size_t idle = 0;
    for (guint i = 0; i < output->shelves->len; i++) {
        Shelf *shelf = output->shelves->pdata[i];
        if (shelf->busy)
            continue;
        if (shelf->last_piece < output->head &&
            output->pieces[shelf->last_piece + 1].offset <= output->passed) {
            shelf->end = 0;
            return shelf;
        }
        latest = !latest || shelf->last_piece > latest->last_piece ? shelf : latest;
        idle++;
    }
    if (idle > (output->read_once ? SPARE_SPOOLS : 0))
        return latest;
    Spool *spool = spool_new(output->folder, error);
    Shelf *fresh = spool ? g_memdup2(&(Shelf){spool}, sizeof(Shelf)) : NULL;
    if (fresh)
        g_ptr_array_add(output->shelves, fresh);
    return fresh;
}

typedef struct {
    ByteSink sink;
    Output *output;
    size_t piece;
    Shelf *shelf;
    uint64_t start;
} PieceSink;

static void publish(const PieceSink *self, bool complete)
{
    Output *output = self->output;
    HOLD(&output->lock);
    Piece *piece = &output->pieces[self->piece];
    *piece =
        (Piece){self->shelf->spool, self->start, self->shelf->end - self->start, piece->offset, complete};
    self->shelf->busy = !complete;
    for (piece = &output->pieces[output->head]; piece->complete && output->head + 1 < output->count;
         piece++) {
        piece[1].offset = piece->offset + piece->length;
        output->head++;
    }
    output->readable = piece->offset + piece->length;
    if (output->readable >= output->awaited) {
        output->awaited = UINT64_MAX;
        pthread_cond_broadcast(&output->grown);
    }
}

/* With the lock held. */
static bool take_shelf(PieceSink *self, GError **error)
{
    if (!(self->shelf = choose_shelf(self->output, error)))
        return false;
    self->shelf->busy = true;
    self->shelf->last_piece = MAX(self->shelf->last_piece, self->piece);
    self->start = self->shelf->end;
    return true;
}

/* Says whether it is time for another piece, so that the room of those that have been read is used again. */
static bool keep_pace(const PieceSink *self, bool *is_full, GError **error)
{
    Output *output = self->output;
    HOLD(&output->lock);
    while (output->pace && output->readable - MIN(output->readable, AHEAD_BYTES) > output->wanted)
        if (!cancel_wait(output->pace, &output->asked, &output->lock, error))
            return false;
    *is_full = output->pace && output->read_once && self->shelf->end - self->start >= PACED_PIECE_BYTES;
    if (*is_full) {
        output->pieces = g_renew(Piece, output->pieces, output->count + 1);
        output->pieces[output->count++] = (Piece){0};
    }
    return true;
}

static bool begin_next_piece(PieceSink *self, GError **error)
{
    publish(self, true);
    HOLD(&self->output->lock);
    self->piece++;
    return take_shelf(self, error);
}

static bool write_piece(ByteSink *sink, const char *bytes, size_t length, GError **error)
{
    PieceSink *self = (PieceSink *)sink;
    bool is_full;
    if (!keep_pace(self, &is_full, error) || (is_full && !begin_next_piece(self, error)) ||
        !spool_write(self->shelf->spool, self->shelf->end, bytes, length, error))
        return false;
    self->shelf->end += length;
    publish(self, false);
    return true;
}

static bool finish_piece(ByteSink *sink, G_GNUC_UNUSED GError **error)
{
    publish((PieceSink *)sink, true);
    return true;
}

static void free_piece(ByteSink *sink)
{
    g_free(sink);
}

ByteSink *output_open_piece(Output *output, size_t piece, GError **error)
{
    HOLD(&output->lock);
    PieceSink self = {{write_piece, finish_piece, free_piece}, output, piece};
    return take_shelf(&self, error) ? g_memdup2(&self, sizeof self) : NULL;
}

void output_end(Output *output, GError *error)
{
    HOLD(&output->lock);
    output->ended = true;
    output->error = error;
    pthread_cond_broadcast(&output->grown);
}

/* Waits until the file has `wanted` bytes or has ended, and gives how many it has. */
static bool await(Output *output, uint64_t wanted, uint64_t *readable, Cancel *cancel, GError **error)
{
    HOLD(&output->lock);
    output->wanted = MAX(output->wanted, wanted);
    pthread_cond_signal(&output->asked);
    while (!output->ended && output->readable < wanted) {
        output->awaited = MIN(output->awaited, wanted);
        if (!cancel_wait(cancel, &output->grown, &output->lock, error))
            return false;
    }
    *readable = output->readable;
    if (output->error)
        g_propagate_error(error, g_error_copy(output->error));
    return !output->error;
}

static Piece find_piece(Output *output, uint64_t offset)
{
    HOLD(&output->lock);
    size_t low = 0;
    for (size_t high = output->head; low < high;) {
        size_t middle = (low + high + 1) / 2;
        if (output->pieces[middle].offset <= offset)
            low = middle;
        else
            high = middle - 1;
    }
    return output->pieces[low];
}

/* Comes after the bytes are copied, since they may have been overwritten meanwhile. */
static bool pass(Output *output, uint64_t offset, GError **error)
{
    HOLD(&output->lock);
    if (offset < output->passed)
        return fail(error, EIO,
                    "the program that opened this file reads straight through, so its start was not kept; "
                    "open it anew");
    if (output->read_once && offset > LOOK_BACK_BYTES)
        output->passed =
            MAX(output->passed, MIN(offset, output->readable) - MIN(output->readable, LOOK_BACK_BYTES));
    return true;
}

ssize_t output_read(Output *output, uint64_t offset, char *to, size_t length, Cancel *cancel, GError **error)
{
    uint64_t readable;
    if (!await(output, offset + length, &readable, cancel, error))
        return -1;
    length = offset < readable ? MIN(length, readable - offset) : 0;
    for (size_t done = 0; done < length;) {
        Piece piece = find_piece(output, offset + done);
        uint64_t within = offset + done - piece.offset;
        ssize_t got = spool_read(piece.spool, piece.start + within, to + done,
                                 MIN(length - done, piece.length - within), error);
        if (got < 0)
            return -1;
        done += (size_t)got;
    }
    return pass(output, offset, error) ? (ssize_t)length : -1;
}

bool output_size(Output *output, uint64_t *size, Cancel *cancel, GError **error)
{
    return await(output, UINT64_MAX, size, cancel, error);
}

uint64_t output_length(Output *output)
{
    HOLD(&output->lock);
    return output->readable;
}
