/* Connection URLs. libpq quotes the parts of a URL that it cannot use, and in a malformed one those may be
 * pieces of the password, so such a URL is refused here, without being shown. */
#include "postgres.h"

#define ENCODING_ADVICE                                                                                      \
    "percent-encode special characters in a name or password (@ as %40, / as %2F, ? as %3F, % as %25)"

bool pg_accepts(const char *location)
{
    return g_str_has_prefix(location, "postgresql://") || g_str_has_prefix(location, "postgres://");
}

static const char *find_option(const PQconninfoOption *options, const char *keyword)
{
    for (; options->keyword; options++)
        if (g_str_equal(options->keyword, keyword) && options->val && *options->val)
            return options->val;
    return NULL;
}

static bool has_stray_at_sign(const char *location)
{
    const char *authority = strstr(location, "://") + 3;
    const char *first = authority + strcspn(authority, "@/?");
    return *first && strchr(first + 1, '@');
}

char *pg_locate(const char *location, char **name, GError **error)
{
    PQconninfoOption *options =
        pg_accepts(location) && !has_stray_at_sign(location) ? PQconninfoParse(location, NULL) : NULL;
    const char *port = options ? find_option(options, "port") : NULL;
    bool valid = options && (!port || !port[strspn(port, "0123456789,")]);
    if (valid && name) {
        const char *database = find_option(options, "dbname");
        const char *user = find_option(options, "user");
        *name = g_strdup(database ? database : user ? user : "postgres");
    }
    PQconninfoFree(options);
    if (!valid)
        return fail_null(error, ERROR_DATA,
                         "the URL is not postgresql://user:password@host:port/database?keyword=value with "
                         "keywords that libpq knows; %s",
                         ENCODING_ADVICE);
    return g_strdup(location);
}
