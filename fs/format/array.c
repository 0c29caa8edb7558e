#include "format/array.h"

#include "format/json.h"

ArrayToken array_next(const char **at, const char *end, Buffer *text)
{
    const char *from = json_skip_space(*at, end);
    text->length = 0;
    buffer_reserve(text, 1);
    if (from == end)
        return ARRAY_END;
    if (*from == '{' || *from == '}' || *from == ',') {
        buffer_append_byte(text, *from);
        *at = from + 1;
        return ARRAY_MARK;
    }
    bool quoted = *from == '"';
    for (from += quoted; from < end && (quoted ? *from != '"' : *from != ',' && *from != '}'); from++) {
        from += *from == '\\' && from + 1 < end;
        buffer_append_byte(text, *from);
    }
    *at = from + (quoted && from < end);
    while (!quoted && text->length && text->data[text->length - 1] == ' ')
        text->length--;
    bool is_null = !quoted && text->length == 4 && g_ascii_strncasecmp(text->data, "NULL", 4) == 0;
    return is_null ? ARRAY_NULL : ARRAY_ELEMENT;
}

void array_append_element(Buffer *literal, const char *text, size_t length)
{
    char *to = buffer_reserve(literal, 2 * length + 2);
    *to++ = '"';
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '"' || text[i] == '\\')
            *to++ = '\\';
        *to++ = text[i];
    }
    buffer_end_at(literal, PUT_LITERAL(to, "\""));
}

void array_append_as_json(Buffer *out, const char *literal, size_t length, TypeKind element)
{
    if (!length || *literal != '{') {
        json_append_string(out, literal, length);
        return;
    }
    g_auto(Buffer) text = {0};
    const char *end = literal + length;
    for (ArrayToken token; (token = array_next(&literal, end, &text)) != ARRAY_END;) {
        if (token == ARRAY_MARK)
            buffer_append_text(out, *text.data == '{' ? "[" : *text.data == '}' ? "]" : ",");
        else if (token == ARRAY_NULL)
            buffer_append_text(out, "null");
        else if (element == TYPE_BOOLEAN)
            buffer_append_text(out, text.length && *text.data == 't' ? "true" : "false");
        else if (type_is_numeric(element) && text.length && g_ascii_isdigit(text.data[text.length - 1]))
            buffer_append(out, text.data, text.length);
        else
            json_append_string(out, text.data, text.length);
    }
}

bool array_append_from_json(Buffer *literal, const char *json, size_t length)
{
    g_auto(Buffer) text = {0};
    const char *end = json + length;
    for (const char *at = json, *next; (at = json_skip_space(at, end)) < end; at = next) {
        const char *problem;
        if (*at == '[' || *at == ']' || *at == ',') {
            buffer_append_text(literal, *at == '[' ? "{" : *at == ']' ? "}" : ",");
            next = at + 1;
            continue;
        }
        next = json_skip_value(at, end, &problem);
        if (!next)
            return false;
        size_t size = (size_t)(next - at);
        if (*at == '"') {
            const char *stop = json_unescape(buffer_reserve(&text, size), at + 1, size - 2);
            if (!stop)
                return false;
            array_append_element(literal, text.data, (size_t)(stop - text.data));
        } else if (*at == '{') {
            array_append_element(literal, at, size);
        } else {
            buffer_append(literal, *at == 'n' ? "NULL" : at, size);
        }
    }
    return true;
}
