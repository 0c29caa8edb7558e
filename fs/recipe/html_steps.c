/* html_decode and html_encode. */
#include <stdlib.h>

#include "recipe/step.h"

enum { LONGEST_REFERENCE = 40 };

typedef struct {
    const char *name, *text;
} Entity;

static const Entity ENTITIES[] = {
#include "recipe/html_entities.inc"
};

static int compare_entity(const void *name, const void *entity)
{
    return strcmp(name, ((const Entity *)entity)->name);
}

/* HTML reads the numbers of the second row of control characters as Windows does. */
static bool append_numbered(Buffer *out, const char *digits)
{
    bool is_hex = *digits == 'x' || *digits == 'X';
    guint64 number;
    if (!g_ascii_string_to_unsigned(digits + is_hex, is_hex ? 16 : 10, 1, 0x10ffff, &number, NULL) ||
        !g_unichar_validate((gunichar)number))
        return false;
    g_autofree char *windows = number >= 0x80 && number < 0xa0 ? g_convert(&(char){(char)number}, 1, "UTF-8",
                                                                           "WINDOWS-1252", NULL, NULL, NULL)
                                                               : NULL;
    if (windows)
        buffer_append_text(out, windows);
    else
        out->length += (size_t)g_unichar_to_utf8((gunichar)number, buffer_reserve(out, 6));
    return true;
}

static bool append_reference(Buffer *out, const char *start, size_t length)
{
    char name[LONGEST_REFERENCE + 1];
    *put_bytes(name, start, length) = '\0';
    if (*name == '#')
        return append_numbered(out, name + 1);
    const Entity *entity = bsearch(name, ENTITIES, G_N_ELEMENTS(ENTITIES), sizeof *entity, compare_entity);
    if (entity)
        buffer_append_text(out, entity->text);
    return entity != NULL;
}

static const char *keep_scratch(Pass *pass, Value *text)
{
    uint16_t flags = text->flags;
    *text = batch_store(pass->fitting.batch, text->kind, pass->scratch.data, pass->scratch.length);
    text->flags = flags;
    return NULL;
}

static const char *decode_text(G_GNUC_UNUSED const Operation *operation, Pass *pass, Value *text)
{
    const char *at = text->bytes, *end = at + text->length;
    pass->scratch.length = 0;
    for (const char *sign; (sign = memchr(at, '&', (size_t)(end - at)));) {
        const char *stop = memchr(sign, ';', MIN((size_t)(end - sign), LONGEST_REFERENCE));
        buffer_append(&pass->scratch, at, (size_t)(sign - at));
        bool is_known = stop && append_reference(&pass->scratch, sign + 1, (size_t)(stop - sign - 1));
        buffer_append(&pass->scratch, "&", !is_known);
        at = (is_known ? stop : sign) + 1;
    }
    if (at == text->bytes)
        return NULL;
    buffer_append(&pass->scratch, at, (size_t)(end - at));
    return keep_scratch(pass, text);
}

static const char *encode_text(G_GNUC_UNUSED const Operation *operation, Pass *pass, Value *text)
{
    static const char *const REFERENCES[256] = {
        ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['"'] = "&quot;", ['\''] = "&#39;"};
    pass->scratch.length = 0;
    for (const char *at = text->bytes; at < text->bytes + text->length; at++)
        if (REFERENCES[(guchar)*at])
            buffer_append_text(&pass->scratch, REFERENCES[(guchar)*at]);
        else
            buffer_append_byte(&pass->scratch, *at);
    return pass->scratch.length == text->length ? NULL : keep_scratch(pass, text);
}

bool plan_html_decode(Planner *planner, GError **error)
{
    return plan_text_edit(planner, decode_text, error);
}

bool plan_html_encode(Planner *planner, GError **error)
{
    return plan_text_edit(planner, encode_text, error);
}
