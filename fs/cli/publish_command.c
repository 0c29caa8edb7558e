#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "cli/cli.h"
#include "web/site.h"

#define USUAL_ADDRESS "127.0.0.1:8080"

/* Only an address shows for certain who can connect. */
static bool take_address(Site *site, const char *text, bool *is_loopback, GError **error)
{
    g_auto(GStrv) parts = g_regex_split_simple("^(?:\\[(.*)\\]|(.*)):(\\d+)$", text, 0, 0);
    struct in_addr four;
    struct in6_addr six;
    bool has_port =
        g_strv_length(parts) > 3 && g_ascii_string_to_unsigned(parts[3], 10, 1, 65535, NULL, NULL);
    const char *host = !has_port ? "" : strcmp(parts[2], "localhost") == 0 ? "127.0.0.1" : parts[2];
    if (has_port && inet_pton(AF_INET6, parts[1], &six) == 1)
        *is_loopback = IN6_IS_ADDR_LOOPBACK(&six);
    else if (inet_pton(AF_INET, host, &four) == 1)
        *is_loopback = ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    else
        return fail(error, ERROR_DATA,
                    "--listen takes an IP address and a port, such as " USUAL_ADDRESS " or [::1]:8080");
    site->listen = *host ? g_strjoin(":", host, parts[3], NULL) : g_strdup(text);
    return true;
}

static bool take_guards(Site *site, const char *listen, const char *password_file, GError **error)
{
    bool is_loopback;
    if (!take_address(site, listen, &is_loopback, error))
        return false;
    if (password_file)
        return ((site->password_file = realpath(password_file, NULL)) &&
                access(site->password_file, R_OK) == 0) ||
               fail_errno(error, "cannot read %s", password_file);
    return (is_loopback && !site->is_writable) ||
           fail(error, ERROR_DATA,
                "%s needs --password-file FILE; make that with: echo \"USER:$(openssl passwd -6)\" > FILE",
                site->is_writable ? "--writable" : "an address other than loopback");
}

static bool write_file(const char *folder, const char *name, const char *text, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_file_set_contents(path, text, -1, error);
}

static bool write_site(const Site *site, const char *folder, GError **error)
{
    g_autofree char *configuration = site_spell_nginx(site, error), *description = site_spell_openapi(site);
    return configuration &&
           (g_mkdir_with_parents(folder, 0700) == 0 ||
            fail_errno(error, "cannot make the folder %s", folder)) &&
           write_file(folder, "nginx.conf", configuration, error) &&
           write_file(folder, SITE_DESCRIPTION_FILE, description, error);
}

ExitCode publish_command(G_GNUC_UNUSED int count, char **arguments)
{
    g_auto(Arguments) given = {0};
    g_autoptr(GError) error = NULL;
    if (!arguments_parse(&given, FOR_PUBLISH, arguments, &error))
        return cli_fail(EXIT_USAGE, error);
    if (given.help) {
        print_help();
        return EXIT_DONE;
    }
    g_auto(Site) site = {.is_writable = given.writable};
    if (!((given.out && g_strv_length(given.words) == 2) ||
          fail(&error, ERROR_DATA, "publish takes MOUNTPOINT/SOURCE/SCHEMA and --out DIR")) ||
        !take_guards(&site, given.listen ? given.listen : USUAL_ADDRESS, given.password_file, &error))
        return cli_fail(EXIT_USAGE, error);
    if (!site_survey(&site, given.words[1], &error) || !write_site(&site, given.out, &error))
        return cli_fail(error->domain == SPOOLFS_ERROR && error_code(error) == ERROR_DATA ? EXIT_USAGE
                                                                                          : EXIT_FAILED,
                        error);
    g_autofree char *quoted = g_shell_quote(given.out);
    printf("To serve %u tables at http://%s/, run: nginx -p %s -c nginx.conf\n", site.tables->len,
           site.listen, quoted);
    return EXIT_DONE;
}
