#include "steps/shortcut.h"

static Shortcut for_type(const Type *type)
{
    bool keeps_micros = type->scale == NO_SCALE || type->scale >= 6;
    switch (type->kind) {
    case TYPE_BOOLEAN:
        return (Shortcut){SHORTCUT_BOOLEAN};
    case TYPE_INTEGER:
        return (Shortcut){SHORTCUT_INTEGER, .largest = INT64_MAX >> (64 - type->bits)};
    case TYPE_DECIMAL:
        return type->size ? (Shortcut){SHORTCUT_DECIMAL, type->scale, (int64_t)type->size - type->scale}
                          : (Shortcut){SHORTCUT_DECIMAL, WORD_DIGITS, WORD_DIGITS};
    case TYPE_REAL:
        return (Shortcut){type->bits == 64 ? SHORTCUT_REAL : SHORTCUT_NONE};
    case TYPE_TEXT:
        return (Shortcut){SHORTCUT_TEXT, .largest = type->size ? type->size : VALUE_MAX_BYTES};
    case TYPE_DATE:
        return (Shortcut){SHORTCUT_DATE};
    case TYPE_TIMESTAMP:
        return (Shortcut){keeps_micros ? SHORTCUT_TIMESTAMP : SHORTCUT_NONE};
    case TYPE_TIMESTAMPTZ:
        return (Shortcut){keeps_micros ? SHORTCUT_TIMESTAMPTZ : SHORTCUT_NONE};
    case TYPE_UUID:
        return (Shortcut){SHORTCUT_UUID};
    default:
        return (Shortcut){SHORTCUT_NONE};
    }
}

static ShortcutKind for_loose_column(const Column *column)
{
    TypeKind kind = column->type.kind;
    if (type_is_temporal(kind))
        return column->storage == STORAGE_PREFERS_NUMBER ? SHORTCUT_LOOSE_TIME : SHORTCUT_NONE;
    switch (column->storage) {
    case STORAGE_PREFERS_TEXT:
        return SHORTCUT_LOOSE_TEXT;
    case STORAGE_PREFERS_REAL:
        return SHORTCUT_REAL;
    case STORAGE_PREFERS_NUMBER:
        return kind == TYPE_BOOLEAN ? SHORTCUT_LOOSE_BOOLEAN : SHORTCUT_LOOSE_NUMBER;
    default:
        return SHORTCUT_NONE;
    }
}

Shortcut shortcut_for(const Column *column, const Options *options, const NumberSpelling *numbers)
{
    TypeKind kind = column->type.kind;
    Shortcut shortcut =
        column->storage == STORAGE_TYPED ? for_type(&column->type) : (Shortcut){for_loose_column(column)};
    bool reads_fractions = shortcut.kind == SHORTCUT_DECIMAL || shortcut.kind == SHORTCUT_REAL ||
                           shortcut.kind == SHORTCUT_LOOSE_NUMBER;
    bool respelled = type_is_temporal(kind) ? time_pattern(options, kind) || options->date_format
                                            : reads_fractions && !numbers->plain;
    return column->generated_sql || column->type.array || respelled ? (Shortcut){SHORTCUT_NONE} : shortcut;
}
