/* A table's definition, in neutral terms. Drivers fill it from their catalogs and render it as their own SQL,
 * and a .ddl file is one printed out. Fields marked SQL are in the table's `dialect`. */
#pragma once

#include <stdint.h>

#include "spoolfs/shape.h"

typedef struct {
    char *schema;
    char *name;
} TableName;

typedef enum { TABLE_PLAIN, TABLE_PARTITIONED, TABLE_VIEW } TableKind;

typedef enum {
    CONSTRAINT_PRIMARY,
    CONSTRAINT_UNIQUE,
    CONSTRAINT_CHECK,
    CONSTRAINT_FOREIGN,
    CONSTRAINT_EXCLUDE,
} ConstraintKind;

typedef struct {
    ConstraintKind kind;
    char *name;                /* optional */
    char **columns;            /* of a primary, unique or foreign key */
    char *expression;          /* SQL: a check's condition, or all that follows EXCLUDE */
    TableName referenced;      /* its schema is NULL when it is the table's own */
    char **referenced_columns; /* NULL for the referenced table's primary key */
    char *on_delete;           /* CASCADE, RESTRICT, SET NULL or SET DEFAULT; or NULL */
    char *on_update;
    bool deferrable;
    bool deferred;
    char *extras; /* SQL that only the dialect knows, and that follows the columns: MATCH FULL, INCLUDE (…) */
    bool not_valid;
} Constraint;

typedef struct {
    char *name;
    bool unique;
    char *method;    /* NULL for the usual tree */
    char *keys;      /* SQL: the list between the parentheses */
    char *extras;    /* SQL: INCLUDE (…), WITH (…) and the like */
    char *predicate; /* SQL */
} Index;

typedef struct {
    char *name;
    char *parent;
    char *bound;        /* SQL: FOR VALUES …, or DEFAULT */
    char *partition_by; /* SQL, if it has partitions of its own */
} Partition;

typedef enum { OBJECT_ENUM, OBJECT_DOMAIN, OBJECT_SEQUENCE } ObjectKind;

/* Something that must exist before the table can. */
typedef struct {
    ObjectKind kind;
    TableName name; /* its schema is NULL when it is the table's own */
    char **labels;  /* of an enum */
    char *base;     /* a domain's type, in the DDL dialect */
    char *clauses;  /* SQL: what follows a domain's type or a sequence's name */
} Prerequisite;

typedef struct {
    TableName name;
    TableKind kind;
    Shape *shape;
    uint64_t estimated_bytes;
    uint64_t estimated_rows;

    /* The rest is filled only by a full definition. */
    char *dialect;            /* a driver's name; NULL for SQL that is meant for whichever database gets it */
    GPtrArray *constraints;   /* of Constraint, the primary key included */
    GPtrArray *indexes;       /* of Index, other than those of constraints */
    char *partition_by;       /* SQL: RANGE (…) and the like */
    GPtrArray *partitions;    /* of Partition, parents first */
    GPtrArray *prerequisites; /* of Prerequisite, in the order of creation */
    char **traits;            /* words that only the dialect knows: STRICT, WITHOUT ROWID, AUTOINCREMENT */
    Notes *omissions;         /* what belongs to the table and has no place here: triggers, policies */
} Table;

Table *table_new(const char *schema, const char *name);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

Constraint *table_add_constraint(Table *table, ConstraintKind kind);
Index *table_add_index(Table *table);
Partition *table_add_partition(Table *table);
Prerequisite *table_add_prerequisite(Table *table, ObjectKind kind);
void table_add_trait(Table *table, const char *trait);
bool table_has_trait(const Table *table, const char *trait);

/* A foreign key that points at a table. */
typedef struct {
    char *name;  /* of the table that has it */
    char *rows;  /* SQL: that table, after FROM */
    char *match; /* SQL: its row r refers to row t */
    bool is_own;
} Referrer;

GPtrArray *referrers_new(void);

bool table_refers_to_itself(const Table *table);

/* Whether the table's SQL can be given to this driver as it stands. */
bool table_speaks(const Table *table, const char *dialect);

void table_name_clear(TableName *name);
TableName table_name_copy(const TableName *name);
bool table_name_equal(const TableName *a, const TableName *b);
