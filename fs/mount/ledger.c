#include "mount/ledger.h"

enum { FIRST_SWEEP = 256, GENERATIONS = 3, MAX_READS_OF_ONE_THING = 8 };

typedef struct {
    char *path;
    Sighting *sighting;
} Read;

typedef struct {
    Process process;
    GHashTable *reads; /* from identity to an array of Read, the latest last */
} Reader;

struct Ledger {
    pthread_mutex_t lock;
    GHashTable *readers; /* by process id */
    guint next_sweep;
};

static void read_clear(void *pointer)
{
    Read *read = pointer;
    g_free(read->path);
    sighting_unref(read->sighting);
}

static void reader_free(void *reader)
{
    g_hash_table_unref(((Reader *)reader)->reads);
    g_free(reader);
}

Ledger *ledger_new(void)
{
    Ledger *ledger = g_new(Ledger, 1);
    *ledger = (Ledger){PTHREAD_MUTEX_INITIALIZER, g_hash_table_new_full(NULL, NULL, NULL, reader_free),
                       FIRST_SWEEP};
    return ledger;
}

void ledger_free(Ledger *ledger)
{
    g_hash_table_unref(ledger->readers);
    g_free(ledger);
}

static gboolean has_ended(G_GNUC_UNUSED void *id, void *reader, G_GNUC_UNUSED void *unused)
{
    return !id_exists(((Reader *)reader)->process.id);
}

static Reader *find_reader(Ledger *ledger, const Process *process)
{
    Reader *reader = g_hash_table_lookup(ledger->readers, GINT_TO_POINTER(process->id));
    return reader && process_same(&reader->process, process) ? reader : NULL;
}

static Reader *add_reader(Ledger *ledger, const Process *process)
{
    if (g_hash_table_size(ledger->readers) >= ledger->next_sweep) {
        g_hash_table_foreach_remove(ledger->readers, has_ended, NULL);
        ledger->next_sweep = FIRST_SWEEP + 2 * g_hash_table_size(ledger->readers);
    }
    Reader *reader = g_new(Reader, 1);
    *reader = (Reader){*process,
                       g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref)};
    g_hash_table_insert(ledger->readers, GINT_TO_POINTER(process->id), reader);
    return reader;
}

/* The position of the latest read that has a fingerprint, or -1. */
static int find_last_whole(const GArray *reads)
{
    int i = reads ? (int)reads->len - 1 : -1;
    while (i >= 0 && !g_array_index(reads, Read, i).sighting->has_fingerprint)
        i--;
    return i;
}

void ledger_record(Ledger *ledger, const Process *process, const char *identity, const char *path,
                   Sighting *sighting)
{
    HOLD(&ledger->lock);
    Reader *reader = find_reader(ledger, process);
    reader = reader ? reader : add_reader(ledger, process);
    GArray *reads = g_hash_table_lookup(reader->reads, identity);
    if (!reads) {
        reads = g_array_new(false, false, sizeof(Read));
        g_array_set_clear_func(reads, read_clear);
        g_hash_table_insert(reader->reads, g_strdup(identity), reads);
    }
    if (reads->len == MAX_READS_OF_ONE_THING)
        g_array_remove_index(reads, find_last_whole(reads) == 0);
    Read read = {g_strdup(path), sighting_ref(sighting)};
    g_array_append_val(reads, read);
}

Sighting *ledger_last_seen(Ledger *ledger, const Process *process, const char *identity)
{
    HOLD(&ledger->lock);
    const Reader *reader = find_reader(ledger, process);
    const GArray *reads = reader ? g_hash_table_lookup(reader->reads, identity) : NULL;
    int last = find_last_whole(reads);
    return !reads || last < 0 ? NULL : sighting_copy(g_array_index(reads, Read, last).sighting);
}

void ledger_record_save(Ledger *ledger, const Process *process, const char *identity, Sighting *sighting)
{
    HOLD(&ledger->lock);
    const Reader *reader = find_reader(ledger, process);
    const GArray *reads = reader ? g_hash_table_lookup(reader->reads, identity) : NULL;
    int last = find_last_whole(reads);
    if (!reads || last < 0)
        return;
    Read *read = &g_array_index(reads, Read, last);
    sighting_unref(read->sighting);
    read->sighting = sighting_ref(sighting);
}

static char *find_in_reader(const Reader *reader, uint64_t size, const char *name)
{
    const char *found = NULL;
    size_t count = 0;
    GHashTableIter things;
    g_hash_table_iter_init(&things, reader->reads);
    for (void *reads; g_hash_table_iter_next(&things, NULL, &reads);) {
        const Read *read = &g_array_index((GArray *)reads, Read, ((GArray *)reads)->len - 1);
        if (!read->sighting->complete || read->sighting->size != size)
            continue;
        if (strcmp(strrchr(read->path, '/') + 1, name) == 0)
            return g_strdup(read->path);
        found = read->path;
        count++;
    }
    return count == 1 ? g_strdup(found) : NULL;
}

char *ledger_find_origin(Ledger *ledger, const Process *writer, uint64_t size, const char *name)
{
    Process process = *writer;
    for (int i = 0; i < GENERATIONS && strcmp(process.name, writer->name) == 0; i++) {
        {
            HOLD(&ledger->lock);
            const Reader *reader = find_reader(ledger, &process);
            char *path = reader ? find_in_reader(reader, size, name) : NULL;
            if (path)
                return path;
        }
        process = process_of(process.parent);
    }
    return NULL;
}

bool ledger_has_read(Ledger *ledger, const Process *process, const char *identity)
{
    HOLD(&ledger->lock);
    const Reader *reader = find_reader(ledger, process);
    return reader && g_hash_table_contains(reader->reads, identity);
}
