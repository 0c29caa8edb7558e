/* What a row must satisfy, from a table's definition or a job's checks, as SQL that any database reads. */
#pragma once

#include "staging/ask.h"

typedef enum {
    RULE_OF_ROW,    /* `broken` judges each row alone */
    RULE_NOT_NULL,  /* likewise, and cannot fail */
    RULE_UNIQUE,    /* no two rows have the same `terms` */
    RULE_REFERENCE, /* `columns` are in the parent */
    RULE_REFUSAL,   /* the database refused one row, and `problem` is the whole reason */
} RuleKind;

typedef struct {
    RuleKind kind;
    char *name;
    char *problem;  /* follows the values, in a reason */
    char **columns; /* whose values a reason shows */
    char *broken;   /* SQL over a row's columns */
    char **terms;   /* likewise */
    char *applies;  /* SQL: the rows that a unique key covers */
    TableName parent;
    char **parent_columns; /* NULL for its primary key */
} Rule;

/* These are arrays of Rule. */
GPtrArray *rules_new(void);
Rule *rules_add(GPtrArray *rules, RuleKind kind, const char *name, char *problem);

/* The check.NAME keys, over rows of this shape. */
GPtrArray *rules_of_checks(const Options *options, const Shape *shape, SqlSyntax syntax, GError **error);

/* Adds a definition's rules, but none twice, and no SQL of another dialect. */
void rules_add_of_table(GPtrArray *rules, const Table *table, const DatabaseDriver *driver);

/* That rows have the key, unless the database `may_number` them, and that no two have the same. */
void rules_add_of_key(GPtrArray *rules, const Table *table, char *const *key, bool may_number);

/* SQL: row `child` has all of a reference's values, and row p is their parent. */
char *rule_spell_refers(const Rule *rule, const char *child);
char *rule_spell_match(const Rule *rule, const Shape *parent, const char *child, const Stager *stager);

/* The reason for one row, given the texts of the rule's columns. */
char *rule_explain(const Rule *rule, char *const *values);
/* The same for a row of this shape. */
char *rule_explain_row(const Rule *rule, const Shape *shape, const Value *row);

/* A query of the rule, key and reason of each row of a table that breaks its checks or foreign keys. */
char *violations_query(Connection *db, const TableName *name, GError **error);
