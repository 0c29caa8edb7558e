/* Tells whether a row is the header again, in any order or letter case, as when two files are joined. */
#include "format/csv.h"
#include "spoolfs/number.h"

struct CsvNames {
    GHashTable *names; /* in lower case */
    size_t count;
    bool starts[256]; /* these two rule out nearly every row without a lookup */
    uint64_t lengths;
};

CsvNames *csv_names_new(const Shape *shape)
{
    CsvNames *self = g_new0(CsvNames, 1);
    self->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    self->count = shape->count;
    for (size_t i = 0; shape->count > 1 && i < shape->count; i++) {
        const char *name = shape->columns[i].name;
        size_t length = strlen(name);
        /* One letter or a number is as likely to be a value, which quotes would turn into text. */
        if (length < 2 || decimal_parse(name, length, &(Decimal){0}))
            continue;
        g_hash_table_add(self->names, g_ascii_strdown(name, -1));
        self->starts[(guchar)g_ascii_tolower(*name)] = self->starts[(guchar)g_ascii_toupper(*name)] = true;
        self->lengths |= UINT64_C(1) << length % 64;
    }
    return self;
}

void csv_names_free(CsvNames *self)
{
    if (self)
        g_hash_table_unref(self->names);
    g_free(self);
}

bool csv_names_fill(const CsvNames *self, const Value *row)
{
    if (g_hash_table_size(self->names) < MAX(self->count, 2))
        return false;
    for (size_t i = 0; i < self->count; i++)
        if (!value_has_bytes(&row[i]) || !row[i].length || !(self->lengths >> row[i].length % 64 & 1) ||
            !self->starts[(guchar)*row[i].bytes])
            return false;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < self->count; i++) {
        g_autofree char *field = g_ascii_strdown(row[i].bytes, row[i].length);
        void *name = g_hash_table_lookup(self->names, field);
        if (!name || !g_hash_table_add(seen, name))
            return false;
    }
    return true;
}
