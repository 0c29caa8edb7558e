/* SOURCE/.services: a folder for each service. */
#include "format/json.h"
#include "format/text_input.h"
#include "services/service.h"
#include "tree/control_file.h"
#include "tree/rows_intake.h"
#include "tree/saved_text.h"
#include "tree/tables.h"

#define ORDERS "build [rules], publish [N] [prune], or deploy [rules] [prune]"
#define MANIFEST_FILE "manifest.json"
#define MANIFEST_REMEDY "start from the " MANIFEST_FILE " of a service"

enum { FILE_ESTIMATE = 4096, MAX_MANIFEST_BYTES = 64 << 20 };

static const char *const SHEET_NAMES[] = {"interfaces", "plugins", "versions", "batches", "rules"};

typedef struct {
    Provider provider;
    Tree *tree;
} Services;

typedef enum { TOP, SERVICE, LIST, ROWS, CONTROL, CODE, MANIFEST, NOTHING } Kind;

typedef struct {
    Kind kind;
    ServiceRef ref;
    Sheet sheet;
    FileType type;
    char *member; /* the interface or the version */
} Named;

static void named_clear(Named *named)
{
    g_free(named->member);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Named, named_clear)

static Source *source_of(Provider *provider, const Path *path)
{
    return sources_find(((Services *)provider)->tree->sources, path);
}

static bool claims(Provider *provider, const Path *path)
{
    return path->count >= 2 && strcmp(path->parts[1], SERVICES_FOLDER) == 0 && source_of(provider, path);
}

static Kind identify_in_service(const Path *path, Named *named)
{
    const char *first = path->parts[3], *last = path_last(path);
    size_t stem;
    bool is_rows = *last != '.' && file_type_of(last, &named->type, &stem);
    for (Sheet sheet = 0; is_rows && path->count == 4 && sheet < SHEET_RULES; sheet++)
        if (stem == strlen(SHEET_NAMES[named->sheet = sheet]) && g_str_has_prefix(last, SHEET_NAMES[sheet]))
            return ROWS;
    named->sheet = strcmp(first, SHEET_NAMES[SHEET_RULES]) == 0 ? SHEET_RULES : SHEET_VERSIONS;
    bool is_list = strcmp(first, SHEET_NAMES[named->sheet]) == 0;
    if (path->count == 4)
        return is_list                            ? LIST
               : strcmp(last, "ctl") == 0         ? CONTROL
               : strcmp(last, MANIFEST_FILE) == 0 ? MANIFEST
                                                  : NOTHING;
    if (path->count == 5 && is_list && named->sheet == SHEET_RULES)
        return is_rows && (named->member = name_decode(last, stem)) ? ROWS : NOTHING;
    if (path->count == 5 && is_list && g_str_has_suffix(last, ".sql"))
        named->member = g_strndup(last, strlen(last) - strlen(".sql"));
    return named->member ? CODE : NOTHING;
}

/* By the path alone. */
static bool identify(Provider *provider, const Path *path, const Caller *caller, Named *named, GError **error)
{
    named->ref = (ServiceRef){source_of(provider, path), path->parts[2], caller->cancel};
    named->kind = path->count == 2 ? TOP : path->count == 3 ? SERVICE : identify_in_service(path, named);
    return caller_check_owner(caller, SERVICES_FOLDER, error);
}

static bool check_writable(const Named *named, const Path *path, GError **error)
{
    if (named->kind == CODE || named->kind == NOTHING ||
        (named->kind == ROWS && (named->sheet == SHEET_VERSIONS || named->sheet == SHEET_BATCHES)))
        return fail(error, EACCES,
                    "in a service, only interfaces.csv, plugins.csv, rules/NAME.csv, ctl and " MANIFEST_FILE
                    " can be written");
    return source_check_writable(named->ref.source, error) && options_check_whole(path->options, error);
}

static bool stat_service(Provider *provider, const Path *path, const Caller *caller, Entry *entry,
                         GError **error)
{
    g_auto(Named) named = {0};
    *entry = (Entry){ENTRY_FOLDER, .writable = true, .private = true};
    if (path->count == 2)
        return true;
    if (!identify(provider, path, caller, &named, error))
        return false;
    if (named.kind == NOTHING || !service_name_is_valid(named.ref.name))
        return fail(error, ENOENT, "there is no such file");
    g_auto(GStrv) members = service_list(named.ref, named.sheet, error);
    if (named.kind >= ROWS)
        *entry = (Entry){named.kind == CONTROL ? ENTRY_STORED : ENTRY_GENERATED,
                         named.kind == CONTROL ? 0 : FILE_ESTIMATE, check_writable(&named, path, NULL), true};
    return members && (!named.member || g_strv_contains((const char *const *)members, named.member) ||
                       fail(error, ENOENT, "there is no such file"));
}

static void list_files(GArray *listed)
{
    for (Sheet sheet = 0; sheet < SHEET_RULES; sheet++)
        listed_add(listed, g_strconcat(SHEET_NAMES[sheet], ".csv", NULL), false);
    listed_add(listed, g_strdup(SHEET_NAMES[SHEET_RULES]), true);
    listed_add(listed, g_strdup(SHEET_NAMES[SHEET_VERSIONS]), true);
    listed_add(listed, g_strdup("ctl"), false);
    listed_add(listed, g_strdup(MANIFEST_FILE), false);
}

static bool list_services(Provider *provider, const Path *path, const Caller *caller, GArray *listed,
                          GError **error)
{
    g_auto(Named) named = {0};
    if (path->count == 1 && caller->is_owner && source_of(provider, path) &&
        source_of(provider, path)->driver->viewer)
        listed_add(listed, g_strdup(SERVICES_FOLDER), true);
    if (!claims(provider, path))
        return true;
    if (!identify(provider, path, caller, &named, error))
        return false;
    if (named.kind == SERVICE) {
        list_files(listed);
        return true;
    }
    bool is_top = named.kind == TOP;
    g_auto(GStrv) names = is_top ? services_list(named.ref.source, caller->cancel, error)
                                 : service_list(named.ref, named.sheet, error);
    for (char **name = names; names && *name; name++) {
        g_autofree char *stem = name_encode(*name);
        listed_add(listed,
                   g_strconcat(stem,
                               is_top                       ? ""
                               : named.sheet == SHEET_RULES ? ".csv"
                                                            : ".sql",
                               NULL),
                   is_top);
    }
    return names != NULL;
}

static Place *find_rows(const Named *named, const Path *path, bool writing, GError **error)
{
    g_auto(Relation) rows = {0};
    if (!service_find_sheet(named->ref, named->sheet, named->member, writing, &rows, error))
        return NULL;
    Place *place = place_of_query(rows.source, path, writing ? NULL : g_strdup(rows.query), named->type);
    if (writing && rows.query)
        options_set(place->options, "header", "yes", SCOPE_PATH, NULL);
    if (rows.table.name) {
        place->relation.table = table_name_copy(&rows.table);
        place->table_kind = TABLE_PLAIN;
    }
    return place;
}

static Content *open_service(Provider *provider, const Path *path, const Caller *caller, Sighting *sighting,
                             GError **error)
{
    g_auto(Named) named = {0};
    if (!identify(provider, path, caller, &named, error))
        return NULL;
    if (named.kind == ROWS) {
        Place *place = find_rows(&named, path, false, error);
        return place ? export_content_new(((Services *)provider)->tree, path, place, sighting) : NULL;
    }
    char *text = named.kind == MANIFEST ? service_read_manifest(named.ref, error)
                 : named.kind == CODE   ? service_read_code(named.ref, named.member, error)
                                        : g_strdup("");
    return text ? text_content_new(text) : NULL;
}

/* What a write to ctl or to the manifest is meant for. */
typedef struct {
    Intake intake;
    Tree *tree;
    Source *source;
    char *name, *subject;
} Addressee;

static void addressee_free(void *pointer)
{
    Addressee *self = pointer;
    g_free(self->name);
    g_free(self->subject);
    g_free(self);
}

static bool parse_order(char **words, ServiceOrder *order)
{
    bool deploys = strcmp(*words, "deploy") == 0;
    *order =
        (ServiceOrder){deploys || strcmp(*words, "build") == 0, deploys || strcmp(*words, "publish") == 0};
    while (*++words) {
        if (order->publishes && strcmp(*words, "prune") == 0)
            order->prunes = true;
        else if (order->builds && strcmp(*words, "rules") == 0)
            order->rules_only = true;
        else if (order->builds || order->version ||
                 !g_ascii_string_to_signed(*words, 10, 1, INT64_MAX, &order->version, NULL))
            return false;
    }
    return order->builds || order->publishes;
}

static bool obey(void *context, char **words, Cancel *cancel, GError **error)
{
    const Addressee *self = context;
    g_autoptr(Notes) notes = notes_new();
    ServiceOrder order;
    if (!parse_order(words, &order))
        return fail(error, ERROR_DATA, "write " ORDERS);
    bool done = service_obey((ServiceRef){self->source, self->name, cancel}, order, notes, error);
    activity_log_notes(self->tree->activity, self->subject, notes);
    /* To a shell, ENOENT and EEXIST would be about ctl itself. */
    if (!done && (error_code(*error) == ENOENT || error_code(*error) == EEXIST))
        error_adopt(error, ERROR_DATA);
    return done;
}

static bool install_manifest(Intake *intake, const Delivery *delivery, GError **error)
{
    const Addressee *self = (Addressee *)intake;
    g_autofree char *text = spool_read_text(delivery->spool, MAX_MANIFEST_BYTES, error);
    if (!text || !service_install_manifest((ServiceRef){self->source, self->name, delivery->cancel},
                                           text + (g_str_has_prefix(text, UTF8_BOM) ? strlen(UTF8_BOM) : 0),
                                           &self->tree->spools, delivery->notes, error))
        return false;
    activity_log_notes(self->tree->activity, self->subject, delivery->notes);
    return true;
}

/* What it says can be judged only by installing it. */
static bool check_manifest_start(G_GNUC_UNUSED Intake *intake, const char *text, G_GNUC_UNUSED Cancel *cancel,
                                 GError **error)
{
    static const char *const MEMBERS[] = {"format", "interfaces", "plugins", "rules"};
    const char *problem = NULL;
    if (json_object_is_open(text))
        return true;
    g_autoptr(GArray) members = json_items(text, '{', &problem);
    if (!members)
        return fail(error, ERROR_DATA, "the manifest is not a JSON object (%s); " MANIFEST_REMEDY, problem);
    for (size_t i = 0; i < G_N_ELEMENTS(MEMBERS); i++)
        if (!json_member(members, MEMBERS[i]))
            return fail(error, ERROR_DATA, "the manifest's \"%s\" is missing; " MANIFEST_REMEDY, MEMBERS[i]);
    return true;
}

static bool rehearse_manifest(Intake *intake, Rereadable *bytes, Cancel *cancel, GError **error)
{
    return text_rehearse(intake, check_manifest_start, bytes, cancel, error);
}

static void free_manifest_intake(Intake *intake)
{
    addressee_free(intake);
}

/* Editors and sed -i write beside a file. What looks like one of a service's own is more likely a slip. */
static bool classify(Provider *provider, const Path *path, bool *is_scratch, GError **error)
{
    g_auto(Named) named = {0};
    identify(provider, path, &(Caller){.is_owner = true}, &named, NULL);
    const char *last = path_last(path);
    *is_scratch =
        named.kind == NOTHING &&
        (*last == '.' || !(file_type_of(last, &named.type, &(size_t){0}) || g_str_has_suffix(last, ".json")));
    if (path->count < 4)
        return fail(error, EACCES, "a service is a folder; make it with mkdir");
    return *is_scratch || check_writable(&named, path, error);
}

static Intake *create_in_service(Provider *provider, const Path *path, const Caller *caller, bool appending,
                                 GError **error)
{
    Tree *tree = ((Services *)provider)->tree;
    g_auto(Named) named = {0};
    if (!identify(provider, path, caller, &named, error) || !check_writable(&named, path, error))
        return NULL;
    if (named.kind == ROWS) {
        g_autoptr(Place) place = find_rows(&named, path, true, error);
        return place && rows_check_access(place, appending, caller->cancel, error)
                   ? rows_intake_new(tree, path, g_steal_pointer(&place), appending)
                   : NULL;
    }
    Addressee *addressee = g_new(Addressee, 1);
    *addressee =
        (Addressee){{.rehearse = rehearse_manifest, .commit = install_manifest, .free = free_manifest_intake},
                    tree,
                    named.ref.source,
                    g_strdup(named.ref.name),
                    g_strdup(path->text)};
    return named.kind == CONTROL ? control_intake_new((ControlFile){obey, addressee, addressee_free, ORDERS})
                                 : &addressee->intake;
}

static bool make_service(Provider *provider, const Path *path, const Caller *caller, GError **error)
{
    g_auto(Named) named = {0};
    if (!identify(provider, path, caller, &named, error) ||
        !(named.kind == SERVICE || fail(error, EPERM, "no folder can be made in a service")) ||
        !service_create(named.ref, error))
        return false;
    activity_log(((Services *)provider)->tree->activity, path->text, "created the service");
    return true;
}

static bool remove_service(Provider *provider, const Path *path, const Caller *caller, GError **error)
{
    Tree *tree = ((Services *)provider)->tree;
    g_auto(Named) named = {0};
    if (!identify(provider, path, caller, &named, error) ||
        !(named.kind == SERVICE ||
          fail(error, EPERM, "a service's files cannot be removed, only the whole service, with rmdir")) ||
        !service_remove(named.ref, tree->allow_drop, error))
        return false;
    activity_log(tree->activity, path->text, "removed the service");
    return true;
}

Provider *services_provider_new(Tree *tree)
{
    Services *self = g_new(Services, 1);
    *self = (Services){{claims, stat_service, list_services, open_service, classify, create_in_service,
                        make_service, remove_service},
                       tree};
    return &self->provider;
}
