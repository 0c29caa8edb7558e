/* Making, finding and removing services. */
#include "catalog/listing.h"
#include "services/internal.h"
#include "staging/bookmarks.h"

enum { FORMAT = 1 };

bool service_name_is_valid(const char *name)
{
    return g_regex_match_simple("^[A-Za-z0-9_-]+\\z", name, G_REGEX_RAW, 0);
}

char *service_now(void)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    return g_date_time_format(now, "%F %T.%f+00");
}

static TableName own_table(const Service *service, const char *what)
{
    return (TableName){service->schema, g_strjoin("_", service->prefix, what, NULL)};
}

static bool begin(Service *service, ServiceRef ref, ServiceAccess access, GError **error)
{
    static const BorrowFlags FLAGS[] = {BORROW_BRIEFLY, BORROW_BULK, BORROW_IF_FREE};
    Source *source = ref.source;
    size_t count = 1;
    *service = (Service){ref, .viewer = source->driver->viewer};
    if (!driver_check_has(source->driver, service->viewer, "services", error) ||
        (access != SERVICE_READ && !source_check_writable(source, error)) ||
        !source_borrow(source, FLAGS[access], ref.cancel, NULL, &service->lease, error))
        return false;
    Connection *db = service->db = service->lease.db;
    if (!(access == SERVICE_READ ? db->driver->begin_read(&db, &count, NULL, 0, source->options, error)
                                 : db->driver->begin_write(db, source->options, error)) ||
        !(service->schema = service->viewer->find_default_schema(db, error)))
        return false;
    g_autofree char *digest = bookmark_digest(PARAMETERS(ref.name));
    service->prefix = g_strconcat(OWN_NAME_PREFIX, digest, NULL);
    service->interfaces = own_table(service, "interfaces");
    service->plugins = own_table(service, "plugins");
    service->versions = own_table(service, "versions");
    service->views = own_table(service, "views");
    service->batches = own_table(service, "batches");
    return true;
}

void service_clear(Service *service)
{
    lease_return(&service->lease);
    g_free(service->schema);
    g_free(service->prefix);
    g_free(service->interfaces.name);
    g_free(service->plugins.name);
    g_free(service->versions.name);
    g_free(service->views.name);
    g_free(service->batches.name);
    *service = (Service){0};
}

bool service_commit(Service *service, GError **error)
{
    bool done = service->db->driver->commit(service->db, error);
    listings_expire(service->ref.source);
    return done;
}

static Answer *read_register(const Service *service, GError **error)
{
    TableName name = {service->schema, (char *)VIEWER_REGISTER};
    g_autoptr(Table) table = NULL;
    if (!db_find_table(service->db, &name, &table, error))
        return NULL;
    return table ? db_ask(service->db, error, "SELECT service, format FROM %T", &name) : answer_new();
}

/* 0 for a service that is not there. */
static bool find_format(const Service *service, int64_t *format, GError **error)
{
    g_autoptr(Answer) all = read_register(service, error);
    *format = 0;
    for (size_t i = 0; all && i < all->count; i++)
        if (strcmp(answer_text(all, i, 0), service->ref.name) == 0)
            *format = answer_integer(all, i, 1);
    return all != NULL;
}

bool service_open(Service *service, ServiceRef ref, ServiceAccess access, GError **error)
{
    int64_t format;
    if (!begin(service, ref, access, error) || !find_format(service, &format, error))
        return false;
    if (format > FORMAT)
        return fail(error, EIO, "the service %s is in format %d, from a later spoolfs; upgrade this one",
                    ref.name, (int)format);
    return format ||
           fail(error, ENOENT, "there is no service \"%s\"; make it with mkdir in %s/" SERVICES_FOLDER,
                ref.name, ref.source->name);
}

char **services_list(Source *source, Cancel *cancel, GError **error)
{
    g_auto(Service) service = {0};
    g_autoptr(Answer) all = begin(&service, (ServiceRef){source, "", cancel}, SERVICE_READ, error)
                                ? read_register(&service, error)
                                : NULL;
    return all ? answer_column(all, 0) : NULL;
}

static bool create_tables(const Service *service, GError **error)
{
    Connection *db = service->db;
    return db_run(db, error,
                  "CREATE TABLE %T (interface text NOT NULL PRIMARY KEY, hub_view text NOT NULL, \"columns\" "
                  "text NOT NULL,"
                  " rule_view " OPTIONAL_TEXT ", tags " OPTIONAL_TEXT ", description " OPTIONAL_TEXT ")",
                  &service->interfaces) &&
           db_run(db, error,
                  "CREATE TABLE %T (plugin text NOT NULL, interface text NOT NULL, \"view\" text NOT NULL,"
                  " \"position\" bigint DEFAULT 0, description " OPTIONAL_TEXT
                  ", PRIMARY KEY (interface, plugin))",
                  &service->plugins) &&
           db_run(db, error,
                  "CREATE TABLE %T (version bigint PRIMARY KEY, built timestamptz, published timestamptz, "
                  "state text, error text, has_hubs integer)",
                  &service->versions) &&
           db_run(db, error,
                  "CREATE TABLE %T (version bigint, turn bigint, is_hub integer, view_schema text, view_name "
                  "text, code text,"
                  " PRIMARY KEY (version, turn))",
                  &service->views) &&
           db_run(db, error,
                  "CREATE TABLE %T (batch bigint PRIMARY KEY, job text, run bigint, parameters text, state "
                  "text, step text,"
                  " percent integer, started timestamptz, elapsed double precision, error text, machine "
                  "text, process bigint)",
                  &service->batches);
}

bool service_create(ServiceRef ref, GError **error)
{
    g_auto(Service) service = {0};
    int64_t format;
    if (!service_name_is_valid(ref.name))
        return fail(error, ERROR_DATA, "a service's name has only letters, digits, _ and -");
    return begin(&service, ref, SERVICE_WRITE, error) &&
           db_reserve_name(service.db, &(TableName){service.schema, (char *)VIEWER_REGISTER}, error) &&
           find_format(&service, &format, error) &&
           (!format || fail(error, EEXIST, "the service exists already")) &&
           db_run(service.db, error,
                  "CREATE TABLE IF NOT EXISTS %N." VIEWER_REGISTER
                  " (service text PRIMARY KEY, format integer NOT NULL)",
                  service.schema) &&
           ask_succeeded(db_ask_with(service.db, PARAMETERS(ref.name), error,
                                     "INSERT INTO %N." VIEWER_REGISTER " VALUES ($1, %I)", service.schema,
                                     (int64_t)FORMAT)) &&
           service.viewer->offer_batches(service.db, service.schema, error) &&
           create_tables(&service, error) && service_commit(&service, error);
}

static bool drop_tables(const Service *service, GError **error)
{
    Connection *db = service->db;
    g_autoptr(GPtrArray) tables = db->driver->list_tables(db, service->schema, error);
    for (guint i = 0; tables && i < tables->len; i++) {
        const TableName *name = &((TableEntry *)tables->pdata[i])->name;
        if (g_str_has_prefix(name->name, service->prefix) && !db_run(db, error, "DROP TABLE %T", name))
            return false;
    }
    return tables != NULL;
}

bool service_remove(ServiceRef ref, bool is_allowed, GError **error)
{
    g_auto(Service) service = {0};
    int64_t held;
    if (!service_open(&service, ref, SERVICE_WRITE, error) ||
        !db_integer(
            service.db, &held, error,
            "SELECT (SELECT count(*) FROM %T) + (SELECT count(*) FROM %T) + (SELECT count(*) FROM %T)",
            &service.interfaces, &service.plugins, &service.versions))
        return false;
    if (held && !is_allowed)
        return fail(
            error, EPERM,
            "removing a service drops its views, rules and versions; mount with --allow-drop to do that");
    return service_prune(&service, 0, NULL, error) && drop_tables(&service, error) &&
           ask_succeeded(db_ask_with(service.db, PARAMETERS(ref.name), error,
                                     "DELETE FROM %N." VIEWER_REGISTER " WHERE service = $1",
                                     service.schema)) &&
           service_commit(&service, error);
}
