#include "format/json.h"

#include "spoolfs/digits.h"
#include "spoolfs/value.h"

static const char *refuse(const char **problem, const char *text)
{
    *problem = text;
    return NULL;
}

static int read_code_unit(const char *at, const char *end)
{
    char bytes[2];
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u' || !hex_decode(bytes, at + 2, 4))
        return -1;
    return (guchar)bytes[0] << 8 | (guchar)bytes[1];
}

const char *json_skip_string(const char *at, const char *end, bool *escaped, const char **problem)
{
    *escaped = false;
    for (at++; (at = scan_json_string(at, end)) < end; at += 2) {
        if (*at == '"')
            return at + 1;
        if (*at != '\\')
            return refuse(problem, "a string holds a control character that is not escaped");
        if (at + 1 == end || !((at[1] && strchr("\"\\/bfnrt", at[1])) || read_code_unit(at, end) >= 0))
            return refuse(problem, "a string has a backslash that starts no escape");
        *escaped = true;
    }
    return refuse(problem, "a string is never closed");
}

static inline const char *skip_digits(const char *at, const char *end)
{
    const char *start = at;
    for (int run = sizeof(Lanes); run == sizeof(Lanes) && at < end; at += run)
        run = __builtin_ctz(~lanes_mask(lanes_between(lanes_load(at), '0', '9')));
    at = MIN(at, end);
    return at > start ? at : NULL;
}

const char *json_skip_number(const char *at, const char *end, const char **problem)
{
    const char *digits = at + (at < end && *at == '-');
    at = skip_digits(digits, end);
    if (!at)
        return refuse(problem,
                      "a value is missing, or is not JSON (text, NaN and Infinity need double quotes)");
    if (*digits == '0' && at > digits + 1)
        return refuse(problem, "a number has a leading zero; put it in quotes");
    if (at < end && *at == '.')
        at = skip_digits(at + 1, end);
    if (at && at < end && (*at | 0x20) == 'e')
        at = skip_digits(at + 1 + (at + 1 < end && (at[1] == '+' || at[1] == '-')), end);
    return at ? at : refuse(problem, "a number lacks digits");
}

static const char *skip_scalar(const char *at, const char *end, const char **problem)
{
    bool escaped;
    if (at < end && *at == '"')
        return json_skip_string(at, end, &escaped, problem);
    if (end - at >= 4 && (memcmp(at, "true", 4) == 0 || memcmp(at, "null", 4) == 0))
        return at + 4;
    if (end - at >= 5 && memcmp(at, "false", 5) == 0)
        return at + 5;
    return json_skip_number(at, end, problem);
}

static const char *skip_key(const char *at, const char *end, const char **problem)
{
    bool escaped;
    at = json_skip_space(at, end);
    if (at == end || *at != '"')
        return refuse(problem, "a key in double quotes is missing");
    at = json_skip_string(at, end, &escaped, problem);
    if (!at)
        return NULL;
    at = json_skip_space(at, end);
    return at < end && *at == ':' ? at + 1 : refuse(problem, "a colon is missing after a key");
}

const char *json_skip_value(const char *at, const char *end, const char **problem)
{
    char closers[JSON_MAX_DEPTH];
    size_t depth = 0;
    while (at) {
        at = json_skip_space(at, end);
        bool opens = at < end && (*at == '{' || *at == '[');
        if (opens && depth == JSON_MAX_DEPTH)
            return refuse(problem, "it is nested over 1000 deep, which is the limit");
        if (opens) {
            closers[depth++] = *at == '{' ? '}' : ']';
            at = json_skip_space(at + 1, end);
        } else if (!(at = skip_scalar(at, end, problem))) {
            return NULL;
        }
        while (depth && (at = json_skip_space(at, end)) < end && *at == closers[depth - 1]) {
            opens = false;
            depth--;
            at++;
        }
        if (!depth)
            return at;
        if (!opens && (at == end || *at++ != ','))
            return refuse(problem, "a comma or a closing bracket is missing");
        if (closers[depth - 1] == '}')
            at = skip_key(at, end, problem);
    }
    return NULL;
}

const char *json_check(const char *text, size_t length)
{
    const char *problem = "text follows the value";
    const char *end = json_skip_value(text, text + length, &problem);
    return end && json_skip_space(end, text + length) == text + length ? NULL : problem;
}

static const char ESCAPED[] = "\"\\\b\f\n\r\t/";
static const char ESCAPES[] = "\"\\bfnrt/";

char *json_unescape(char *to, const char *text, size_t length)
{
    for (const char *end = text + length;;) {
        const char *escape = memchr(text, '\\', (size_t)(end - text));
        to = put_bytes(to, text, (size_t)((escape ? escape : end) - text));
        if (!escape)
            return to;
        int unit = read_code_unit(escape, end);
        text = escape + (unit < 0 ? 2 : 6);
        if (unit >= 0xd800 && unit < 0xe000) {
            int low = read_code_unit(text, end);
            if (unit >= 0xdc00 || low < 0xdc00 || low >= 0xe000)
                return NULL;
            unit = 0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00);
            text += 6;
        }
        if (unit < 0)
            *to++ = ESCAPED[strchr(ESCAPES, escape[1]) - ESCAPES];
        else
            to += g_unichar_to_utf8((gunichar)unit, to);
    }
}

void json_append_string(Buffer *out, const char *text, size_t length)
{
    buffer_append_byte(out, '"');
    for (const char *end = text + length;;) {
        const char *stop = scan_json_string(text, end);
        size_t plain = (size_t)(stop - text);
        char *to = put_bytes(buffer_reserve(out, plain + 6), text, plain);
        if (stop == end) {
            buffer_end_at(out, PUT_LITERAL(to, "\""));
            return;
        }
        const char *known = *stop ? strchr(ESCAPED, *stop) : NULL;
        *to++ = '\\';
        if (known)
            *to++ = ESCAPES[known - ESCAPED];
        else
            to = hex_put(PUT_LITERAL(to, "u00"), stop, 1);
        buffer_end_at(out, to);
        text = stop + 1;
    }
}

void json_append_text(Buffer *out, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_auto(Buffer) padded = {0};
    buffer_append_text(&padded, valid);
    json_append_string(out, padded.data, padded.length);
}
