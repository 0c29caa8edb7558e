#include "spoolfs/value.h"

#include "spoolfs/calendar.h"
#include "spoolfs/number.h"

char *value_put_text(char *to, const Value *value)
{
    switch ((ValueKind)value->kind) {
    case VALUE_NULL:
        return to;
    case VALUE_BOOLEAN:
        *to = value->integer ? 't' : 'f';
        return to + 1;
    case VALUE_INTEGER:
        return integer_put(to, value->integer);
    case VALUE_REAL:
        return real_put(to, value->real);
    case VALUE_DATE:
    case VALUE_TIME:
    case VALUE_TIMESTAMP:
    case VALUE_TIMESTAMPTZ: {
        Moment moment = moment_of_value(value);
        return moment_put(to, &moment);
    }
    case VALUE_BLOB:
        return hex_put(PUT_LITERAL(to, "\\x"), value->bytes, value->length);
    default:
        return put_bytes(to, value->bytes, value->length);
    }
}

char *value_to_string(const Value *value)
{
    char *text = g_malloc(value_text_bound(value) + 1);
    *value_put_text(text, value) = '\0';
    return text;
}

char *hex_put(char *to, const char *bytes, size_t length)
{
    static const char DIGITS[] = "0123456789abcdef";
    for (size_t i = 0; i < length; i++) {
        *to++ = DIGITS[(guchar)bytes[i] >> 4];
        *to++ = DIGITS[bytes[i] & 15];
    }
    return to;
}

/* Right for the digits 0-9, a-f and A-F. */
static inline unsigned hex_digit(guchar digit)
{
    return (digit & 15U) + 9U * (digit >> 6);
}

bool hex_decode(char *to, const char *digits, size_t length)
{
    bool valid = length % 2 == 0;
    for (size_t i = 0; i + 1 < length; i += 2) {
        guchar high = (guchar)digits[i];
        guchar low = (guchar)digits[i + 1];
        valid &= (g_ascii_table[high] & g_ascii_table[low] & G_ASCII_XDIGIT) != 0;
        *to++ = (char)(hex_digit(high) << 4 | hex_digit(low));
    }
    return valid;
}

bool text_spells_blob(const char *text, size_t length)
{
    if (length < 2 || length % 2 || text[0] != '\\' || text[1] != 'x')
        return false;
    for (size_t i = 2; i < length; i++)
        if (!g_ascii_isxdigit(text[i]))
            return false;
    return true;
}
