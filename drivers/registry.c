/* The databases and stores that this build can reach. */
#include <string.h>

#include "spoolfs/database.h"
#include "spoolfs/store.h"

extern const DatabaseDriver POSTGRES_DRIVER, SQLITE_DRIVER, MYSQL_DRIVER, ODBC_DRIVER, MONGO_DRIVER;
extern const StoreDriver LOCAL_STORE, SFTP_STORE, SCP_STORE;
extern const StoreDriver FTP_STORE, FTPS_STORE, HTTP_STORE, HTTPS_STORE, S3_STORE;

static const DatabaseDriver *const DRIVERS[] = {
    &POSTGRES_DRIVER, &SQLITE_DRIVER,
#ifdef WITH_MYSQL
    &MYSQL_DRIVER,
#endif
#ifdef WITH_ODBC
    &ODBC_DRIVER,
#endif
#ifdef WITH_MONGODB
    &MONGO_DRIVER,
#endif
};
static const struct {
    const char *prefix, *name;
} FEATURES[] = {{"mysql:", "mysql"},
                {"mariadb:", "mysql"},
                {"odbc:", "odbc"},
                {"mongodb:", "mongodb"},
                {"mongodb+srv:", "mongodb"}};
static const StoreDriver *const STORES[] = {
    &LOCAL_STORE, &SFTP_STORE, &SCP_STORE,
#ifdef WITH_CURL
    &FTP_STORE,   &FTPS_STORE, &S3_STORE,  &HTTP_STORE, &HTTPS_STORE,
#endif
};

const DatabaseDriver *database_driver_find(const char *location, GError **error)
{
    g_autoptr(GString) examples = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(DRIVERS); i++) {
        if (DRIVERS[i]->accepts(location))
            return DRIVERS[i];
        g_string_append_printf(examples, "%s%s", i ? " or " : "", DRIVERS[i]->example);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(FEATURES); i++)
        if (g_str_has_prefix(location, FEATURES[i].prefix))
            return fail_null(error, ERROR_DATA, "this build lacks the %s feature; build it with -D%s=enabled",
                             FEATURES[i].name, FEATURES[i].name);
    /* Only the scheme is shown: the rest may hold a password. */
    return fail_null(error, ERROR_DATA, "no driver takes \"%.*s:\" locations; a source is %s",
                     (int)strcspn(location, ":"), location, examples->str);
}

const StoreDriver *store_driver_find(const char *scheme, GError **error)
{
    g_autoptr(GString) schemes = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(STORES); i++) {
        if (strcmp(STORES[i]->scheme, scheme) == 0)
            return STORES[i];
        if (*STORES[i]->scheme)
            g_string_append_printf(schemes, "%s://, ", STORES[i]->scheme);
    }
#ifndef WITH_CURL
    g_string_append(schemes, "those that a build with the curl feature adds, ");
#endif
    return fail_null(error, ERROR_DATA,
                     "a %s:// URL cannot be used here; files are named by %sor a local path, and for a "
                     "database, make it a source and write SOURCE/SCHEMA/TABLE",
                     scheme, schemes->str);
}
