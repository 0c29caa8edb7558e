/* The columns of a table, a query or a file, in terms that no one database owns. */
#pragma once

#include <limits.h>

#include "spoolfs/error.h"

typedef enum {
    TYPE_ANY, /* undeclared: each value says what it is */
    TYPE_BOOLEAN,
    TYPE_INTEGER,
    TYPE_DECIMAL,
    TYPE_REAL,
    TYPE_TEXT,
    TYPE_BLOB,
    TYPE_DATE,
    TYPE_TIME,
    TYPE_TIMESTAMP,
    TYPE_TIMESTAMPTZ,
    TYPE_UUID,
    TYPE_JSON,
    TYPE_OTHER, /* known only to its database, and carried as text */
} TypeKind;

#define NO_SCALE INT_MIN

typedef struct {
    TypeKind kind;
    int bits;    /* of an integer or a real */
    int size;    /* digits of a decimal, or characters of text; 0 for no limit */
    int scale;   /* digits after the point, of a decimal or of seconds; or NO_SCALE */
    bool padded; /* text that is filled to its size with spaces */
    bool parsed; /* JSON that is stored by meaning, not as text */
    bool array;  /* an array of all the above, carried as a `{…}` literal */
    bool money;  /* TYPE_OTHER that is a number, or one in the form $1,234.50 */
} Type;

Type type_of(TypeKind kind);

/* Understands the type names of standard SQL and their usual aliases. Any other is TYPE_OTHER. */
Type type_parse(const char *name);

/* The type's name in the DDL dialect. */
char *type_spell(const Type *type);
bool type_equal(const Type *a, const Type *b);

static inline bool type_is_temporal(TypeKind kind)
{
    return kind >= TYPE_DATE && kind <= TYPE_TIMESTAMPTZ;
}

static inline bool type_is_numeric(TypeKind kind)
{
    return kind >= TYPE_INTEGER && kind <= TYPE_REAL;
}

/* What a column does with a value that is not of its type. */
typedef enum {
    STORAGE_TYPED,          /* refuses it */
    STORAGE_AS_GIVEN,       /* keeps it */
    STORAGE_PREFERS_TEXT,   /* keeps it, but turns numbers into text */
    STORAGE_PREFERS_NUMBER, /* keeps it, but turns text that spells a number into one */
    STORAGE_PREFERS_REAL,   /* likewise, and turns integers into reals */
} Storage;

/* How a column numbers rows by itself. */
typedef enum {
    NUMBERING_NONE,
    NUMBERING_SERIAL,     /* from a sequence of its own that its default names */
    NUMBERING_BY_DEFAULT, /* an identity that an INSERT may override */
    NUMBERING_ALWAYS,
} Numbering;

typedef struct {
    char *name;
    Type type;
    Storage storage;
    char *type_name;   /* in the DDL dialect, where type_spell cannot say it: enums, domains, TYPE_OTHER */
    char *native_type; /* as declared in a database whose type names are not the DDL dialect's */
    char *collation;
    bool not_null;
    bool null_is_numbered; /* the database would put a fresh key in place of a NULL */
    Numbering numbering;
    char *numbering_options; /* SQL: START, INCREMENT and the like, where not the usual ones */
    char *default_sql;
    char *generated_sql; /* "" if the column is generated and the expression was not asked for */
} Column;

static inline bool column_has_default(const Column *column)
{
    return column->default_sql || column->generated_sql || column->numbering != NUMBERING_NONE;
}

void column_clear(Column *column);

enum { SHAPE_MAX_COLUMNS = 32000 };

typedef struct {
    Column *columns;
    size_t count;
    char **key;           /* the primary key's column names, or NULL */
    bool is_of_documents; /* each value is JSON that keeps its type, and one that is missing is NULL */
} Shape;

Shape *shape_new(void);
Shape *shape_copy(const Shape *shape);
void shape_free(Shape *shape);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shape, shape_free)

/* The result is good until the next column is added. */
Column *shape_add(Shape *shape, const char *name, Type type);
Column *shape_add_copy(Shape *shape, const Column *column);

/* The column with exactly this name, or NULL. */
Column *shape_find(const Shape *shape, const char *name);

/* Or else one whose name differs only in letter case, as SQLite finds it. */
Column *shape_find_namesake(const Shape *shape, const char *name);

/* The names of the columns that are not generated. */
char **shape_written_names(const Shape *shape);

/* The first few names, for a message. */
char *shape_list_names(const Shape *shape);
