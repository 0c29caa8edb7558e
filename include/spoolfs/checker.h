/* What a database can tell of a load or a query that is still being written. Nothing here changes the
 * database, or holds a lock beyond the call. What is in doubt passes, since the real thing is yet to come. */
#pragma once

#include "spoolfs/database.h"
#include "spoolfs/sql.h"

/* A unique or a foreign key. A row with a NULL in it is not held to it, unless NULLs are equal. */
typedef struct {
    char *name; /* optional */
    char **columns;
    char *parent;     /* the table that a foreign key refers to; NULL for a unique key */
    char *lookup;     /* SQL for find_breach; or NULL if the rows that it would search cannot be relied on */
    bool is_by_value; /* 1.0 repeats 1.00, 0 repeats -0, and the spaces that pad a text do not count */
    bool nulls_are_equal;
} Key;

/* A column whose type takes fewer values than conforming lets through. */
typedef struct {
    char *column;
    char **labels; /* all the values of an enum; or NULL */
    char *cast;    /* the type, for find_misfit; or NULL */
} NarrowType;

/* What a load is certain to be held to, so none of what a trigger could mend. */
typedef struct {
    GPtrArray *not_null;         /* of names: the columns that refuse NULL */
    GPtrArray *required;         /* of those, the ones that an INSERT cannot leave out */
    GPtrArray *keys;             /* of Key; no foreign key that the load's own rows could satisfy */
    GPtrArray *types;            /* of NarrowType */
    GPtrArray *writing_defaults; /* of names: the columns whose default may add a row's parent */
} Demands;

Demands *demands_new(void);
void demands_free(Demands *demands);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Demands, demands_free)
/* As the column is declared. */
void demands_add_column(Demands *demands, const Column *column);
/* Takes its members. */
void demands_add_key(Demands *demands, Key key);
void demands_add_type(Demands *demands, NarrowType type);

/* A load as far as it is known. Its table may be yet to be made. */
typedef struct {
    const TableName *table;
    LoadMode mode;
    const Options *options;
    char *const *columns; /* some of those that it writes; or NULL */
    char *const *key;     /* with those: by which rows are matched; or NULL */
} LoadIntent;

static inline bool sql_starts_query(const char *text, SqlSyntax syntax)
{
    Token first = sql_token(text, syntax);
    return token_is(first, "SELECT") || token_is(first, "WITH") || token_is(first, "VALUES") ||
           token_is(first, "TABLE") || token_is(first, "(");
}

typedef enum {
    FLAW_NONE,     /* or one that more text could mend */
    FLAW_NO_QUERY, /* it is another kind of statement */
    FLAW_SYNTAX,   /* before the end of the text */
    FLAW_NAME,     /* a table or a function is missing */
    FLAW_COLUMN,   /* one that is named without its table is missing */
} Flaw;

struct Checker {
    SqlSyntax syntax;

    /* Outside a transaction. Fails if the load would be refused, whatever its rows. */
    bool (*check_access)(Connection *db, const LoadIntent *intent, GError **error);
    /* Outside a transaction. NULL if it cannot tell. */
    Demands *(*find_demands)(Connection *db, const Table *table, LoadMode mode, const Options *options);
    /* In a reading transaction. The values are `count` rows of the key's columns, conformed strictly, with no
     * NULLs. Finds the first that the table has already, or that its parent lacks; or else `count`. */
    bool (*find_breach)(Connection *db, const Key *key, const Value *values, size_t count, size_t *first);
    /* In a reading transaction; needed only if a type has a cast. The values are conformed strictly. Finds
     * the first that the type refuses, and sets the reason; or else `count`. */
    bool (*find_misfit)(Connection *db, const NarrowType *type, const Value *values, size_t count,
                        size_t *first, GError **reason);
    /* In a reading transaction. Parses the start of a query, which ends with a whole token and has no
     * semicolon. It may set the error whatever the result, and may end the transaction. */
    Flaw (*find_flaw)(Connection *db, const char *start, GError **error);
};
