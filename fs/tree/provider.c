/* Small parts that providers share. */
#include "tree/provider.h"

static void listed_clear(void *listed)
{
    g_free(((Listed *)listed)->name);
}

GArray *listed_new(void)
{
    GArray *listed = g_array_new(false, false, sizeof(Listed));
    g_array_set_clear_func(listed, listed_clear);
    return listed;
}

void listed_add(GArray *listed, char *name, bool is_folder)
{
    Listed item = {name, is_folder};
    g_array_append_val(listed, item);
}

Sighting *sighting_new(bool only_streams)
{
    Sighting *sighting = g_new(Sighting, 1);
    *sighting = (Sighting){1, only_streams};
    return sighting;
}

Sighting *sighting_ref(Sighting *sighting)
{
    sighting->references++;
    return sighting;
}

Sighting *sighting_copy(const Sighting *sighting)
{
    Sighting *copy = sighting_new(sighting->only_streams);
    copy->complete = sighting->complete;
    copy->has_fingerprint = sighting->has_fingerprint;
    copy->fingerprint = sighting->fingerprint;
    copy->size = sighting->size;
    return copy;
}

void sighting_unref(Sighting *sighting)
{
    if (sighting && !--sighting->references)
        g_free(sighting);
}

typedef struct {
    Content content;
    char *text; /* or else... */
    size_t length;
    const Spool *spool;
    Spool *own; /* the same, if it is to be freed */
} StoredContent;

static ssize_t read_stored(Content *content, uint64_t offset, char *to, size_t length,
                           G_GNUC_UNUSED Cancel *cancel, GError **error)
{
    const StoredContent *self = (StoredContent *)content;
    if (self->spool)
        return spool_read(self->spool, offset, to, length, error);
    offset = MIN(offset, self->length);
    return put_bytes(to, self->text + offset, MIN(length, self->length - offset)) - to;
}

static bool measure_stored(Content *content, uint64_t *size, G_GNUC_UNUSED Cancel *cancel,
                           G_GNUC_UNUSED GError **error)
{
    const StoredContent *self = (StoredContent *)content;
    *size = self->spool ? self->spool->length : self->length;
    return true;
}

static void free_stored(Content *content)
{
    g_free(((StoredContent *)content)->text);
    spool_free(((StoredContent *)content)->own);
    g_free(content);
}

static Content *stored_content_new(char *text, const Spool *spool)
{
    StoredContent *self = g_new(StoredContent, 1);
    *self = (StoredContent){{read_stored, measure_stored, free_stored}, text, text ? strlen(text) : 0, spool};
    return &self->content;
}

Content *text_content_new(char *text)
{
    return stored_content_new(text, NULL);
}

Content *spool_content_new(const Spool *spool)
{
    return stored_content_new(NULL, spool);
}

Content *spool_content_take(Spool *spool)
{
    Content *content = spool_content_new(spool);
    ((StoredContent *)content)->own = spool;
    return content;
}
