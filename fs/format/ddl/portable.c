/* Rewrites an expression in the SQL that every database reads alike.
 *
 * One pass alternates between operands and operators, with a frame for each open parenthesis or CASE. All
 * that is not known to mean the same everywhere is refused. The kind of each operand is followed just far
 * enough to tell which of the casts that PostgreSQL writes out can be dropped. */
#include <string.h>

#include "format/ddl/words.h"
#include "spoolfs/calendar.h"
#include "spoolfs/number.h"

enum { MAX_DEPTH = 200 };

typedef enum { FRAME_TOP, FRAME_GROUP, FRAME_CALL, FRAME_LIST, FRAME_ARRAY, FRAME_CASE } FrameRole;

typedef enum { OPERATION_NONE, OPERATION_ARITHMETIC, OPERATION_CONCATENATION } Operation;

/* An index may differ a little between databases, and a stored value not at all. */
typedef enum { FOR_INDEX, FOR_CONDITION, FOR_VALUE } Purpose;

typedef struct {
    FrameRole role;
    size_t start;  /* where its text starts in the output */
    int wrappers;  /* the parentheses around an ARRAY */
    TypeKind kind; /* that which covers its operands so far; TYPE_ANY for none, TYPE_OTHER for a mixture */
    bool counts;   /* it is a call that gives an integer, whatever its operands */
    bool compound; /* it has an operator */
    /* Databases rank these differently, so they must not meet without parentheses. */
    bool concatenates;
    bool calculates;
    bool compares;
    TypeKind last;    /* the kind of its latest operand, or of the sum or product that ends with it */
    Operation awaits; /* that which its next operand completes */
    TypeKind results; /* of a CASE: that which covers its results so far */
    bool in_result;
} Frame;

typedef struct {
    Token token;
    const Shape *shape;
    GString *out;
    Purpose purpose;
    Frame frames[MAX_DEPTH];
    Frame *frame;
    bool wants_operand;
    bool after_sign;
    bool after_boolean; /* a boolean column is being compared, so 0 and 1 stand for FALSE and TRUE */
} Rewriter;

/* The source's dialect is not known. A bracket quotes a name unless it belongs to an array. */
static void advance(Rewriter *rewriter)
{
    bool after_array = token_is(rewriter->token, "ARRAY");
    Token token = sql_token(token_end(rewriter->token), SQL_RICH_STRINGS);
    if (token_is(token, "`") || (token_is(token, "[") && !after_array && token.start[1] != ']'))
        token = sql_token(token.start, SQL_BRACKET_NAMES);
    rewriter->token = token;
}

static bool take(Rewriter *rewriter, const char *words)
{
    if (!token_among(rewriter->token, words))
        return false;
    advance(rewriter);
    return true;
}

static void emit(Rewriter *rewriter, const char *text)
{
    GString *out = rewriter->out;
    bool joined = !out->len || out->str[out->len - 1] == '(' || *text == ')' || *text == ',' ||
                  (rewriter->after_sign && *text != '-');
    g_string_append(out, joined ? "" : " ");
    g_string_append(out, text);
    rewriter->after_sign = false;
}

static void emit_keyword(Rewriter *rewriter)
{
    g_autofree char *word = g_ascii_strup(rewriter->token.start, (gssize)rewriter->token.length);
    emit(rewriter, word);
    advance(rewriter);
}

static bool open_frame(Rewriter *rewriter, FrameRole role, const char *opening)
{
    if (rewriter->frame == &rewriter->frames[MAX_DEPTH - 1])
        return false;
    emit(rewriter, opening);
    *++rewriter->frame = (Frame){.role = role, .start = rewriter->out->len - strlen(opening)};
    rewriter->wants_operand = true;
    return true;
}

/* Reads the type after a `::`. */
static char *take_type(Rewriter *rewriter)
{
    const char *start = rewriter->token.start;
    const char *end = start;
    for (bool wants_name = true, in_modifiers = false;; advance(rewriter)) {
        Token token = rewriter->token;
        bool belongs = wants_name ? token.kind == TOKEN_WORD || token.kind == TOKEN_NAME
                       : in_modifiers
                           ? token.kind == TOKEN_NUMBER || token_among(token, ", )")
                           : token_among(token, "varying precision with without time zone . ( [") ||
                                 (token_is(token, "]") && end[-1] == '[');
        if (!belongs)
            return g_strndup(start, (size_t)(end - start));
        wants_name = token_is(token, ".");
        in_modifiers = token_is(token, "(") || (in_modifiers && !token_is(token, ")"));
        end = token_end(token);
    }
}

static Type cast_type(const Rewriter *rewriter, const char *name)
{
    Type type = strcmp(name, "bpchar") == 0 ? type_of(TYPE_TEXT) : type_parse(name);
    for (size_t i = 0; type.kind == TYPE_OTHER && i < rewriter->shape->count; i++)
        if (g_strcmp0(rewriter->shape->columns[i].type_name, name) == 0)
            return rewriter->shape->columns[i].type;
    return type;
}

static bool cast_keeps_value(TypeKind from, const Type *to)
{
    if (from == TYPE_ANY)
        return true;
    if (to->size || to->scale != NO_SCALE ||
        (to->kind == TYPE_REAL && to->bits == 32 && from != TYPE_INTEGER))
        return false;
    return type_is_numeric(from) ? type_is_numeric(to->kind) && to->kind >= from
                                 : from == to->kind && from != TYPE_OTHER;
}

static bool drop_casts(Rewriter *rewriter, TypeKind *kind)
{
    while (take(rewriter, "::")) {
        g_autofree char *name = take_type(rewriter);
        Type type = cast_type(rewriter, name);
        if (!cast_keeps_value(*kind, &type))
            return false;
        *kind = type.kind;
    }
    return true;
}

/* Dates, JSON and arrays have operators of their own in one database, and decimals are floats in another. */
static bool complete_operation(Frame *frame, TypeKind right)
{
    TypeKind left = frame->last;
    Operation operation = frame->awaits;
    frame->awaits = OPERATION_NONE;
    frame->last = operation == OPERATION_ARITHMETIC ? MAX(left, right) : operation ? TYPE_TEXT : right;
    if (operation == OPERATION_ARITHMETIC)
        return type_is_numeric(left) && type_is_numeric(right) && frame->last != TYPE_DECIMAL;
    if (operation == OPERATION_CONCATENATION)
        return MAX(left, right) == TYPE_TEXT && (left == right || MIN(left, right) == TYPE_INTEGER);
    return true;
}

static bool end_operand(Rewriter *rewriter, TypeKind kind)
{
    if (!drop_casts(rewriter, &kind) || !complete_operation(rewriter->frame, kind))
        return false;
    if (rewriter->frame->concatenates && rewriter->frame->kind == TYPE_INTEGER)
        rewriter->frame->kind = TYPE_TEXT;
    kind = rewriter->frame->last;
    TypeKind *all = &rewriter->frame->kind;
    if (*all == TYPE_ANY || (type_is_numeric(*all) && type_is_numeric(kind)))
        *all = MAX(*all, kind);
    else if (kind != *all && kind != TYPE_ANY)
        *all = TYPE_OTHER;
    rewriter->wants_operand = false;
    return true;
}

static bool rewrite_number(Rewriter *rewriter, const char *text)
{
    Decimal decimal;
    if (!decimal_parse(text, strlen(text), &decimal))
        return false;
    if (rewriter->after_boolean) {
        emit(rewriter, *text == '1' ? "TRUE" : "FALSE");
        return (*text == '0' || *text == '1') && !text[1] && end_operand(rewriter, TYPE_BOOLEAN);
    }
    emit(rewriter, text);
    rewriter->frame->compound |= decimal.negative;
    return end_operand(rewriter, decimal.has_point || decimal.has_exponent ? TYPE_DECIMAL : TYPE_INTEGER);
}

/* PostgreSQL writes most constants as a string with a cast, negative numbers among them. */
static bool rewrite_string(Rewriter *rewriter)
{
    if (*rewriter->token.start != '\'')
        return false;
    g_autofree char *text = token_text(rewriter->token);
    advance(rewriter);
    g_autofree char *name = take(rewriter, "::") ? take_type(rewriter) : g_strdup("text");
    Type type = cast_type(rewriter, name);
    if (type.array || type.size)
        return false;
    if (type_is_numeric(type.kind))
        return rewrite_number(rewriter, text);
    g_autofree char *literal = sql_format("%Q", text);
    emit(rewriter, literal);
    return (type.kind == TYPE_TEXT || type.kind == TYPE_UUID || type_is_temporal(type.kind)) &&
           end_operand(rewriter, type.kind);
}

static bool rewrite_column(Rewriter *rewriter, Token token)
{
    const Shape *shape = rewriter->shape;
    g_autofree char *name = token_text(token);
    g_autofree char *folded = token.kind == TOKEN_WORD ? g_ascii_strdown(name, -1) : g_strdup(name);
    const Column *column = shape_find(shape, folded);
    for (size_t i = 0; !column && i < shape->count; i++)
        if (g_ascii_strcasecmp(shape->columns[i].name, name) == 0)
            column = &shape->columns[i];
    /* Only some databases pass over the padding. */
    if (!column || (column->type.padded && column->type.size > 1 && rewriter->purpose != FOR_INDEX))
        return false;
    g_autofree char *quoted = sql_format("%N", column->name);
    emit(rewriter, quoted);
    /* A narrow float is as inexact in a wide one as a decimal is. */
    TypeKind kind =
        column->type.kind == TYPE_REAL && column->type.bits == 32 ? TYPE_DECIMAL : column->type.kind;
    rewriter->after_boolean = kind == TYPE_BOOLEAN;
    return end_operand(rewriter, kind == TYPE_ANY || column->type.array ? TYPE_OTHER : kind);
}

static bool rewrite_clock(Rewriter *rewriter, Token function)
{
    if (!token_among(function, "now transaction_timestamp")) {
        if (rewriter->token.length != 5 || g_ascii_strncasecmp(rewriter->token.start, "'now'", 5) != 0)
            return false;
        advance(rewriter);
    }
    emit(rewriter, token_is(function, "date")   ? "CURRENT_DATE"
                   : token_is(function, "time") ? "CURRENT_TIME"
                                                : "CURRENT_TIMESTAMP");
    return take(rewriter, ")") && end_operand(rewriter, TYPE_OTHER);
}

static bool rewrite_call(Rewriter *rewriter, Token function)
{
    static const struct {
        const char *names;
        const char *opening;
    } FUNCTIONS[] = {
        {"length char_length character_length", "length("},
        {"coalesce ifnull", "coalesce("},
        {"trim btrim", "trim("},
        {"ltrim", "ltrim("},
        {"rtrim", "rtrim("},
        {"lower", "lower("},
        {"upper", "upper("},
        {"abs", "abs("},
        {"nullif", "nullif("},
        {"replace", "replace("},
    };
    if (token_among(function, "now transaction_timestamp datetime date time"))
        return rewrite_clock(rewriter, function);
    /* SQLite changes the case of ASCII letters only. */
    if (rewriter->purpose == FOR_VALUE && token_among(function, "lower upper"))
        return false;
    if (token_is(function, "trim") && take(rewriter, "BOTH") && !take(rewriter, "FROM"))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(FUNCTIONS); i++) {
        if (token_among(function, FUNCTIONS[i].names) &&
            open_frame(rewriter, FRAME_CALL, FUNCTIONS[i].opening)) {
            rewriter->frame->counts = i == 0;
            rewriter->after_boolean = false;
            return true;
        }
    }
    return false;
}

static bool rewrite_operand(Rewriter *rewriter)
{
    Token token = rewriter->token;
    if (token.kind == TOKEN_STRING)
        return rewrite_string(rewriter);
    if (take(rewriter, "("))
        return open_frame(rewriter, FRAME_GROUP, "(");
    if (take(rewriter, "CASE"))
        return open_frame(rewriter, FRAME_CASE, take(rewriter, "WHEN") ? "CASE WHEN" : "CASE");
    if (token_among(token, "NOT - +")) {
        emit_keyword(rewriter);
        rewriter->after_sign = token.kind == TOKEN_SYMBOL;
        rewriter->frame->compound = true;
        return true;
    }
    if (token_among(token, "NULL TRUE FALSE CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP")) {
        emit_keyword(rewriter);
        return end_operand(rewriter, token_is(token, "NULL") ? TYPE_ANY : TYPE_OTHER);
    }
    advance(rewriter);
    if (token.kind == TOKEN_NUMBER) {
        g_autofree char *digits = token_text(token);
        return rewrite_number(rewriter, digits);
    }
    if (take(rewriter, "("))
        return rewrite_call(rewriter, token);
    /* The only table that a definition's expression can name is its own. */
    if (take(rewriter, ".")) {
        token = rewriter->token;
        advance(rewriter);
    }
    return (token.kind == TOKEN_WORD || token.kind == TOKEN_NAME) && rewrite_column(rewriter, token);
}

static bool close_frame(Rewriter *rewriter)
{
    Frame frame = *rewriter->frame--;
    for (int i = 0; i < frame.wrappers; i++)
        if (!drop_casts(rewriter, &frame.kind) || !take(rewriter, ")"))
            return false;
    bool needless = frame.role == FRAME_GROUP && !frame.compound;
    if (needless)
        g_string_erase(rewriter->out, (gssize)frame.start, 1);
    else
        emit(rewriter, frame.role == FRAME_CASE ? "END" : ")");
    rewriter->after_boolean &= needless;
    return end_operand(rewriter, frame.counts ? TYPE_INTEGER : frame.kind);
}

/* `= ANY (ARRAY[…])` and `<> ALL (ARRAY[…])` are how PostgreSQL remembers IN and NOT IN. */
static bool rewrite_array(Rewriter *rewriter, const char *opening)
{
    int wrappers = 0;
    while (wrappers < MAX_DEPTH && take(rewriter, "("))
        wrappers++;
    if (!take(rewriter, "ARRAY") || !take(rewriter, "[") || !open_frame(rewriter, FRAME_ARRAY, opening))
        return false;
    rewriter->frame->wrappers = wrappers;
    return true;
}

static bool rewrite_comparison(Rewriter *rewriter)
{
    Frame *frame = rewriter->frame;
    if (frame->compares)
        return false;
    frame->compares = true;
    frame->concatenates = frame->calculates = false;
    frame->kind = TYPE_OTHER;
    bool equal = take(rewriter, "= ==");
    if (equal || take(rewriter, "<> !=")) {
        if (take(rewriter, equal ? "ANY" : "ALL"))
            return rewrite_array(rewriter, equal ? "IN (" : "NOT IN (");
        emit(rewriter, equal ? "=" : "<>");
        return true;
    }
    if (take(rewriter, "IS")) {
        emit(rewriter, take(rewriter, "NOT") ? "IS NOT NULL" : "IS NULL");
        rewriter->wants_operand = false;
        return take(rewriter, "NULL");
    }
    if (take(rewriter, "NOT")) {
        emit(rewriter, "NOT");
        if (!token_among(rewriter->token, "IN BETWEEN"))
            return false;
    }
    if (take(rewriter, "IN"))
        return take(rewriter, "(") && open_frame(rewriter, FRAME_LIST, "IN (");
    emit_keyword(rewriter);
    return true;
}

static bool rewrite_operator(Rewriter *rewriter)
{
    Frame *frame = rewriter->frame;
    Token token = rewriter->token;
    const char *closer = frame->role == FRAME_CASE ? "END" : frame->role == FRAME_ARRAY ? "]" : ")";
    if (frame->role != FRAME_TOP && take(rewriter, closer))
        return close_frame(rewriter);
    bool has_items = frame->role == FRAME_CALL || frame->role == FRAME_LIST || frame->role == FRAME_ARRAY;
    frame->compound = rewriter->wants_operand = true;
    if (token_among(token, "= == <> != < <= > >= IS NOT IN BETWEEN"))
        return rewrite_comparison(rewriter);
    if (token_is(token, "||"))
        frame->concatenates = true;
    else if (token_among(token, "+ - *"))
        frame->calculates = true;
    else if (token_among(token, "AND OR") || (has_items && token_is(token, ",")) ||
             (frame->role == FRAME_CASE && token_among(token, "WHEN THEN ELSE")))
        frame->concatenates = frame->calculates = frame->compares = false;
    else
        return false;
    frame->awaits = token_is(token, "||")         ? OPERATION_CONCATENATION
                    : token_among(token, "+ - *") ? OPERATION_ARITHMETIC
                                                  : OPERATION_NONE;
    if (token_among(token, "WHEN THEN ELSE")) {
        frame->kind = frame->results = frame->in_result ? frame->kind : frame->results;
        frame->in_result = !token_is(token, "WHEN");
    }
    rewriter->after_boolean &= token_is(token, ",");
    emit_keyword(rewriter);
    return !(frame->concatenates && frame->calculates);
}

/* Rewrites from `*rest` up to the end or to one of the `stops`, which it leaves in `*rest`. The result is in
 * parentheses if `enclose` is set and it has an operator. */
static char *rewrite(Token *rest, const Shape *shape, Purpose purpose, const char *stops, bool enclose,
                     TypeKind *kind)
{
    g_autoptr(GString) out = g_string_new(NULL);
    Rewriter rewriter = {
        .token = *rest, .shape = shape, .out = out, .purpose = purpose, .wants_operand = true};
    rewriter.frame = rewriter.frames;
    advance(&rewriter);
    while (rewriter.wants_operand || rewriter.frame->role != FRAME_TOP ||
           (rewriter.token.kind != TOKEN_END && !token_among(rewriter.token, stops)))
        if (!(rewriter.wants_operand ? rewrite_operand(&rewriter) : rewrite_operator(&rewriter)))
            return NULL;
    *rest = rewriter.token;
    if (kind)
        *kind = rewriter.frame->kind;
    return sql_format(enclose && rewriter.frame->compound ? "(%s)" : "%s", out->str);
}

char *sql_make_portable(const char *expression, const Shape *shape)
{
    return rewrite(&(Token){TOKEN_END, expression, 0}, shape, FOR_CONDITION, "", false, NULL);
}

char *sql_make_portable_generated(const Column *column, const Shape *shape)
{
    TypeKind kind, wanted = column->type.kind;
    g_autofree char *sql =
        rewrite(&(Token){TOKEN_END, column->generated_sql, 0}, shape, FOR_VALUE, "", false, &kind);
    /* A column that rounds, pads or converts its value does so in one database only. */
    bool kept = sql && wanted != TYPE_DECIMAL && !column->type.padded &&
                !(wanted == TYPE_REAL && column->type.bits == 32) &&
                (kind == wanted || (wanted == TYPE_BOOLEAN && kind == TYPE_OTHER) ||
                 (wanted == TYPE_REAL && kind == TYPE_INTEGER));
    return kept ? g_steal_pointer(&sql) : NULL;
}

char *sql_make_portable_keys(const char *keys, const Shape *shape)
{
    g_autoptr(GString) out = g_string_new(NULL);
    Token rest = {TOKEN_END, keys, 0};
    do {
        g_autofree char *key = rewrite(&rest, shape, FOR_INDEX, ", ASC DESC", true, NULL);
        /* A string is a constant to PostgreSQL and a column to SQLite. */
        if (!key || *key == '\'')
            return NULL;
        sql_append(out, g_str_has_prefix(key, "CASE") ? "%s(%s)%s" : "%s%s%s", out->len ? ", " : "", key,
                   token_is(rest, "DESC") ? " DESC" : "");
        if (token_among(rest, "ASC DESC"))
            rest = sql_token(token_end(rest), 0);
    } while (token_is(rest, ","));
    return rest.kind == TOKEN_END ? g_strdup(out->str) : NULL;
}

/* The text of a default that is one string, cast to the column's type or not. SQLite also takes a quoted
 * name for a string here. */
static char *lone_string(const char *sql)
{
    Rewriter reader = {.token = {TOKEN_END, sql, 0}};
    advance(&reader);
    Token token = reader.token;
    if (token.kind != TOKEN_NAME && (token.kind != TOKEN_STRING || *token.start != '\''))
        return NULL;
    advance(&reader);
    if (take(&reader, "::"))
        g_free(take_type(&reader));
    return reader.token.kind == TOKEN_END ? token_text(token) : NULL;
}

static char *boolean_default(const char *text)
{
    Token word = {TOKEN_WORD, text, strlen(text)};
    return g_strdup(token_among(word, "1 t true")    ? "TRUE"
                    : token_among(word, "0 f false") ? "FALSE"
                    : token_is(word, "NULL")         ? "NULL"
                                                     : NULL);
}

/* SQLite keeps any default in any column, where another database would refuse the table. */
static char *string_default(const char *text, const Type *type)
{
    Decimal decimal;
    Moment moment = {0};
    size_t length = strlen(text);
    if (type->array)
        return sql_format("%Q", text);
    if (type->kind == TYPE_BOOLEAN)
        return boolean_default(text);
    if (type_is_numeric(type->kind))
        return decimal_parse(text, length, &decimal) ? g_strdup(text) : NULL;
    if (type->kind == TYPE_BLOB || (type_is_temporal(type->kind) && !moment_parse(text, length, &moment) &&
                                    !moment_parse_time(text, length, &moment)))
        return NULL;
    return sql_format("%Q", text);
}

char *sql_make_portable_default(const Column *column)
{
    if (!column->default_sql)
        return NULL;
    g_autofree char *text = lone_string(column->default_sql);
    if (text)
        return string_default(text, &column->type);
    g_autofree char *sql = sql_make_portable(column->default_sql, &(Shape){0});
    if (!sql)
        return NULL;
    TypeKind kind = column->type.kind;
    Token first = sql_token(sql, 0);
    Decimal decimal;
    if (kind == TYPE_BOOLEAN)
        return boolean_default(sql);
    if (decimal_parse(sql, strlen(sql), &decimal))
        return type_is_temporal(kind) || kind == TYPE_BLOB ? NULL : g_steal_pointer(&sql);
    if (type_is_numeric(kind) && g_str_has_prefix(sql, "CURRENT_"))
        return NULL;
    if (!*token_end(first) && type_is_numeric(kind) && token_among(first, "TRUE FALSE"))
        return g_strdup(token_is(first, "TRUE") ? "1" : "0");
    if (!*token_end(first))
        return g_steal_pointer(&sql);
    /* SQLite wants all but a constant in parentheses. Rewriting leaves exactly one pair around an operator.
     */
    g_autofree char *enclosed =
        rewrite(&(Token){TOKEN_END, sql, 0}, &(Shape){0}, FOR_CONDITION, "", true, NULL);
    return enclosed && *enclosed == '(' ? g_steal_pointer(&enclosed) : sql_format("(%s)", sql);
}
