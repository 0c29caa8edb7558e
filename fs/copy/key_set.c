#include "copy/key_set.h"

/* Five growths make room for MOST_KEYS, with a fifth of the slots to spare. */
enum { FIRST_SLOTS = 1280, GROWTH = 4, MOST_KEYS = 1 << 20 };

struct KeySet {
    uint64_t *slots; /* 0 is free */
    size_t capacity;
    size_t count;
};

KeySet *key_set_new(void)
{
    KeySet *set = g_new(KeySet, 1);
    *set = (KeySet){.slots = g_new0(uint64_t, FIRST_SLOTS), .capacity = FIRST_SLOTS};
    return set;
}

void key_set_free(KeySet *set)
{
    if (set)
        g_free(set->slots);
    g_free(set);
}

static uint64_t *find_slot(const KeySet *set, uint64_t hash)
{
    size_t at = (size_t)((hash >> 32) * set->capacity >> 32);
    while (set->slots[at] && set->slots[at] != hash)
        at = at + 1 < set->capacity ? at + 1 : 0;
    return &set->slots[at];
}

static void grow(KeySet *set)
{
    KeySet old = *set;
    set->capacity *= GROWTH;
    set->slots = g_new0(uint64_t, set->capacity);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i])
            *find_slot(set, old.slots[i]) = old.slots[i];
    g_free(old.slots);
}

bool key_set_add(KeySet *set, uint64_t hash)
{
    hash = hash ? hash : 1;
    if (set->count < MOST_KEYS && set->count * 5 >= set->capacity * 4)
        grow(set);
    uint64_t *slot = find_slot(set, hash);
    if (*slot)
        return false;
    if (set->count < MOST_KEYS) {
        *slot = hash;
        set->count++;
    }
    return true;
}
