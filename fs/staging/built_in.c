/* The strategies that the modes use. Each runs as it is on every database. */
#include "staging/template.h"

#define WORDS                                                                                                \
    "-- Copy this file, change it, and name the copy in strategy=. In it:\n"                                 \
    "--   {{target}}, {{staging}}   the table, and the incoming rows that passed their checks\n"             \
    "--   {{columns}}, {{keys}}     lists of quoted names; {{values}} are the columns that are not keys,\n"  \
    "--                             and {{changeable}} those that an UPDATE can change\n"                    \
    "--   {{#keys AND}}t.{{name}} = s.{{name}}{{/keys}}\n"                                                   \
    "--                             repeats for each name of a list, between commas or the word given\n"     \
    "--   {{same_key}}, {{differs}} compare a row t of the table with a staged row s\n"                      \
    "--   {{gone}}                  the input says that row t is no more\n"                                  \
    "--   {{now}}                   the time of this load\n"                                                 \
    "--   {{overriding}}            lets an INSERT fill an identity column\n\n"

const BuiltInStrategy BUILT_IN_STRATEGIES[] = {
    {"append.sql", "-- Adds every row.\n" WORDS "INSERT INTO {{target}} ({{columns}}) {{overriding}}\n"
                   "SELECT {{columns}} FROM {{staging}};\n"},
    {"history.sql",
     "-- Keeps every version of a row. The current one has no valid_to.\n" WORDS
     "UPDATE {{target}} AS t SET valid_to = {{now}}\n"
     "WHERE t.valid_to IS NULL AND {{gone}};\n\n"
     "UPDATE {{target}} AS t SET valid_to = {{now}}\n"
     "FROM {{staging}} AS s\n"
     "WHERE t.valid_to IS NULL AND {{same_key}} AND {{differs}};\n\n"
     "INSERT INTO {{target}} ({{columns}}, valid_from, valid_to) {{overriding}}\n"
     "SELECT {{columns}}, {{now}}, NULL FROM {{staging}} AS s\n"
     "WHERE NOT EXISTS (SELECT 1 FROM {{target}} AS t WHERE t.valid_to IS NULL AND {{same_key}});\n"},
    {"sync.sql", "-- Makes the table equal to the input, and writes only the rows that differ.\n" WORDS
                 "DELETE FROM {{target}} AS t WHERE {{gone}};\n\n"
                 "UPDATE {{target}} AS t SET {{#changeable}}{{name}} = s.{{name}}{{/changeable}}\n"
                 "FROM {{staging}} AS s\n"
                 "WHERE {{same_key}} AND {{differs}};\n\n"
                 "INSERT INTO {{target}} ({{columns}}) {{overriding}}\n"
                 "SELECT {{columns}} FROM {{staging}} AS s\n"
                 "WHERE NOT EXISTS (SELECT 1 FROM {{target}} AS t WHERE {{same_key}});\n"},
    {0},
};

const char *built_in_strategy(const char *name)
{
    g_autofree char *file = g_str_has_suffix(name, ".sql") ? g_strdup(name) : g_strconcat(name, ".sql", NULL);
    for (const BuiltInStrategy *strategy = BUILT_IN_STRATEGIES; strategy->name; strategy++)
        if (strcmp(strategy->name, file) == 0)
            return strategy->text;
    return NULL;
}
