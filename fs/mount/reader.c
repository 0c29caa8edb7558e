#include "mount/reader.h"

struct Reader {
    Content *content; /* its own; or else... */
    SharedExport *export;
    Pass *pass; /* optional */
    Sighting *sighting;
    time_t modified; /* of its own content; or 0 */
    bool cached;
};

static bool needs_visit(const Visitor *visitor)
{
    return !(visitor->process.habits & (PROGRAM_OPENS_ONCE | PROGRAM_SERVES_MANY));
}

static bool open_own(Reader *reader, Tree *tree, const Visitor *opener, GError **error)
{
    g_autoptr(Path) path = path_parse(opener->path, error);
    g_autoptr(Sighting) sighting = sighting_new(opener->process.habits & PROGRAM_READS_TO_END);
    sighting->takes_short_reads = opener->process.habits & PROGRAM_TAKES_SHORT_READS;
    reader->content = path ? tree_open(tree, path, opener->caller, sighting, error) : NULL;
    reader->sighting = reader->content ? g_steal_pointer(&sighting) : NULL;
    return reader->content != NULL;
}

Reader *reader_open(Tree *tree, Exports *exports, Visits *visits, const Visitor *opener, bool for_maps,
                    GError **error)
{
    bool streams = opener->process.habits & (PROGRAM_STREAMS | PROGRAM_TAKES_SHORT_READS);
    bool is_export = opener->entry->kind == ENTRY_GENERATED;
    Reader reader = {.cached = for_maps && !streams && opener->entry->kind != ENTRY_AWAITED};
    /* head and tail may have been given offsets by their parent. */
    bool visits_too = is_export && (needs_visit(opener) ||
                                    (!(opener->process.habits & (PROGRAM_STREAMS | PROGRAM_SERVES_MANY)) &&
                                     visits_await_child(visits, opener)));
    if (visits_too)
        reader.export = visits_open(visits, opener, &reader.pass, error);
    else if (is_export && streams)
        reader.export = exports_use_if_current(exports, opener->path, opener->caller->cancel);
    else if (is_export)
        reader.export = exports_use_current(exports, opener->path, opener->caller, NULL, error);
    if (reader.export)
        reader.sighting = sighting_ref(export_sighting(reader.export));
    else if (visits_too || (is_export && !streams) || !open_own(&reader, tree, opener, error))
        return NULL;
    return g_memdup2(&reader, sizeof reader);
}

Reader *reader_of(Content *content, time_t modified)
{
    Reader reader = {content, .sighting = sighting_new(false), modified};
    return g_memdup2(&reader, sizeof reader);
}

void reader_free(Reader *reader)
{
    pass_free(reader->pass);
    if (reader->export)
        export_leave(reader->export);
    else
        reader->content->free(reader->content);
    sighting_unref(reader->sighting);
    g_free(reader);
}

ssize_t reader_read(Reader *reader, uint64_t offset, char *to, size_t length, Cancel *cancel, GError **error)
{
    return reader->pass     ? pass_read(reader->pass, offset, to, length, cancel, error)
           : reader->export ? export_read(reader->export, offset, to, length, cancel, error)
                            : reader->content->read(reader->content, offset, to, length, cancel, error);
}

bool reader_close(Reader *reader, GError **error)
{
    return !reader->pass || pass_close(reader->pass, error);
}

Sighting *reader_sighting(const Reader *reader)
{
    return reader->sighting;
}

bool reader_measure(Reader *reader, Version *version, Cancel *cancel, GError **error)
{
    *version = (Version){.modified = reader->modified};
    return reader->export ? export_measure(reader->export, version, cancel, error)
                          : reader->content->size(reader->content, &version->size, cancel, error);
}

bool reader_measure_by_name(Visits *visits, const Visitor *asker, Version *version, GError **error)
{
    return (needs_visit(asker) ? visits_measure : visits_measure_alone)(visits, asker, version, error);
}

bool reader_is_cached(const Reader *reader)
{
    return reader->cached;
}
