/* rclone looks at a file that it has written, and writes it again unless it is the same. A table seldom is:
 * it may have had rows before, or spell them otherwise. So for a while that process is shown what it wrote.
 */
#include "mount/state.h"

enum { KEEP_SECONDS = 10 };

typedef struct {
    Process writer;
    char *path;
    Spool *bytes;
    time_t written;
} Receipt;

static void receipt_clear(void *pointer)
{
    Receipt *receipt = pointer;
    g_free(receipt->path);
    spool_free(receipt->bytes);
}

GArray *receipts_new(void)
{
    GArray *receipts = g_array_new(false, false, sizeof(Receipt));
    g_array_set_clear_func(receipts, receipt_clear);
    return receipts;
}

void receipt_add(Mount *mount, const Process *writer, const char *path, const Spool *spool)
{
    Spool *bytes = spool && (writer->habits & PROGRAM_VERIFIES) ? spool_share(spool) : NULL;
    if (!bytes)
        return;
    HOLD(&mount->lock);
    housekeeper_wake(mount->housekeeper);
    g_array_append_val(mount->receipts, ((Receipt){*writer, g_strdup(path), bytes, time(NULL)}));
}

Content *receipt_open(Mount *mount, const Process *reader, const char *path, time_t *written)
{
    HOLD(&mount->lock);
    for (guint i = mount->receipts->len; i-- > 0;) {
        Receipt *receipt = &g_array_index(mount->receipts, Receipt, i);
        if (!process_same(&receipt->writer, reader) || strcmp(receipt->path, path) != 0)
            continue;
        Spool *bytes = spool_share(receipt->bytes);
        *written = receipt->written;
        return bytes ? spool_content_take(bytes) : NULL;
    }
    return NULL;
}

bool receipts_expire(Mount *mount)
{
    HOLD(&mount->lock);
    for (guint i = mount->receipts->len; i-- > 0;) {
        const Receipt *receipt = &g_array_index(mount->receipts, Receipt, i);
        if (time(NULL) - receipt->written > KEEP_SECONDS || !id_exists(receipt->writer.id))
            g_array_remove_index(mount->receipts, i);
    }
    return mount->receipts->len > 0;
}

bool receipts_make_room(Mount *mount)
{
    HOLD(&mount->lock);
    bool has_any = mount->receipts->len > 0;
    if (has_any)
        g_array_remove_index(mount->receipts, 0);
    return has_any;
}
