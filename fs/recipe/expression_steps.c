/* filter and set. SQLite evaluates `SELECT expression FROM rows`, where the table of rows never ends and
 * always shows the row in hand, so a row costs one step of one statement. */
#include <math.h>

#include "recipe/expression_text.h"
#include "recipe/workbench.h"
#include "spoolfs/number.h"
#include "spoolfs/sql.h"
#include "steps/hash.h"
#include "steps/order_key.h"

typedef struct {
    const Recipe *recipe;
    ExpressionText text;
    char *select;
    bool is_filter;
    bool needs_exact_numbers;
    GPtrArray *idle; /* of Evaluator: each thread needs its own */
    pthread_mutex_t lock;
} Expression;

typedef struct {
    Workbench *bench;
    sqlite3_stmt *statement;
    const Operation *operation;
    Pass *pass;
    const Value *row;
    uint64_t draws;
    bool is_rounded;
} Evaluator;

static void evaluator_free(void *evaluator)
{
    workbench_free(((Evaluator *)evaluator)->bench);
    g_free(evaluator);
}

static void expression_free(void *pointer)
{
    Expression *expression = pointer;
    g_ptr_array_unref(expression->idle);
    expression_text_clear(&expression->text);
    g_free(expression->select);
    g_free(expression);
}

/* A decimal is a float even where it is whole, or dividing would drop the fraction. */
static void give_number(Evaluator *self, sqlite3_context *result, const Value *value, const Type *type)
{
    Decimal decimal;
    int64_t integer;
    double real;
    bool is_fractional = type->kind == TYPE_DECIMAL || type->kind == TYPE_REAL;
    if (integer_parse(value->bytes, value->length, &integer) &&
        (!is_fractional || integer > INT64_C(1) << 53 || integer < -(INT64_C(1) << 53))) {
        sqlite3_result_int64(result, integer);
        return;
    }
    if (decimal_parse(value->bytes, value->length, &decimal))
        self->is_rounded |= !decimal_to_real(&decimal, 64, &real) && type->kind != TYPE_REAL;
    else
        self->is_rounded |= !nonfinite_parse(value->bytes, value->length, &real) || isnan(real);
    sqlite3_result_double(result, real);
}

/* SQLite reads only ISO 8601, and wants the minutes of a zone. */
static void suit_date_functions(Fitting *fitting, Value *value)
{
    Moment moment;
    field_read_time(fitting->options, fitting->batch, value);
    if ((value->kind != VALUE_TEXT && value->kind != VALUE_FIELD) ||
        !moment_parse(value->bytes, value->length, &moment) || !moment.has_zone ||
        !strchr("+-", value->bytes[value->length - 3]))
        return;
    char *text = batch_allocate(fitting->batch, value->length + strlen(":00"));
    *value = value_slice(VALUE_TEXT, text,
                         (size_t)(PUT_LITERAL(put_bytes(text, value->bytes, value->length), ":00") - text));
}

static void give_value(void *context, sqlite3_context *result, size_t position)
{
    Evaluator *self = context;
    const GArray *operands = ((Expression *)self->operation->data)->text.operands;
    if (position >= operands->len)
        return;
    Operand operand = g_array_index(operands, Operand, position);
    const Type *type = &self->operation->read->columns[operand.read].type;
    Value value = *operation_input(self->operation, self->row, operand.read);
    Fitting *fitting = &self->pass->fitting;
    const char *ignored;
    char room[SCALAR_TEXT_MAX + BUFFER_SLACK];
    if (operand.form == FORM_TIME)
        suit_date_functions(fitting, &value);
    if (type->money && !type->array && value_has_bytes(&value))
        value = money_as_number(&value, room);
    Value number = value;
    if (value.kind == VALUE_FIELD && operand.form != FORM_TEXT && !value_is_padded(&value) &&
        (fitting->numbers->plain ||
         number_read(fitting->numbers, fitting->batch, fitting->line, &number, &ignored)) &&
        field_is_number(&number))
        value = value_slice(VALUE_NUMBER, number.bytes, number.length);
    if (value.kind == VALUE_BOOLEAN || value.kind == VALUE_INTEGER)
        sqlite3_result_int64(result, value.integer);
    else if (value.kind == VALUE_REAL)
        sqlite3_result_double(result, value.real);
    else if (value.kind == VALUE_NUMBER)
        give_number(self, result, &value, type);
    else if (value.kind == VALUE_BLOB)
        sqlite3_result_blob(result, value.bytes, (int)value.length, SQLITE_STATIC);
    else if (value.kind != VALUE_NULL)
        sqlite3_result_text(result, value.bytes, (int)value.length, SQLITE_STATIC);
    self->is_rounded |= value.kind == VALUE_REAL && isnan(value.real);
}

/* Random values follow from the row's place, so that a second read gives the same. */
static uint64_t draw(Evaluator *self)
{
    return hash_finish(hash_word(hash_finish(self->pass->seed), self->draws++));
}

static void give_random(sqlite3_context *result, G_GNUC_UNUSED int count,
                        G_GNUC_UNUSED sqlite3_value **arguments)
{
    /* The least integer has no abs(). */
    sqlite3_result_int64(result, MAX((int64_t)draw(sqlite3_user_data(result)), -INT64_MAX));
}

static void give_random_blob(sqlite3_context *result, G_GNUC_UNUSED int count, sqlite3_value **arguments)
{
    int length = CLAMP(sqlite3_value_int(arguments[0]), 1, VALUE_MAX_BYTES);
    uint64_t *words = g_new(uint64_t, (size_t)length / 8 + 1);
    for (int i = 0; i <= length / 8; i++)
        words[i] = draw(sqlite3_user_data(result));
    sqlite3_result_blob(result, words, length, g_free);
}

static bool bind_parameters(const Evaluator *self, const Options *options, GError **error)
{
    for (int i = 1; i <= sqlite3_bind_parameter_count(self->statement); i++) {
        const char *name = sqlite3_bind_parameter_name(self->statement, i);
        const char *text = options_parameter(options, name ? name + 1 : "NAME", error);
        if (!text)
            return false;
        int64_t integer;
        Decimal decimal;
        double real;
        if (integer_parse(text, strlen(text), &integer))
            sqlite3_bind_int64(self->statement, i, integer);
        else if (decimal_parse(text, strlen(text), &decimal) && decimal.has_point &&
                 decimal_to_real(&decimal, 64, &real))
            sqlite3_bind_double(self->statement, i, real);
        else
            sqlite3_bind_text(self->statement, i, text, -1, SQLITE_STATIC);
    }
    return true;
}

static Evaluator *take_idle(Expression *expression)
{
    HOLD(&expression->lock);
    return expression->idle->len ? g_ptr_array_steal_index(expression->idle, expression->idle->len - 1)
                                 : NULL;
}

static void *borrow_evaluator(const Operation *operation, GError **error)
{
    const Expression *expression = operation->data;
    Evaluator *self = take_idle(operation->data);
    if (self)
        return self;
    Workbench *bench = workbench_new(expression->recipe, error);
    if (!bench)
        return NULL;
    self = g_memdup2(&(Evaluator){bench, .operation = operation}, sizeof *self);
    bench->give = give_value;
    bench->context = self;
    sqlite3_create_function(bench->db, "random", 0, SQLITE_UTF8, self, give_random, NULL, NULL);
    sqlite3_create_function(bench->db, "randomblob", 1, SQLITE_UTF8, self, give_random_blob, NULL, NULL);
    if (workbench_declare_rows(bench, expression->text.columns->str, error) &&
        (self->statement = workbench_prepare(bench, expression->select, error)) &&
        bind_parameters(self, expression->recipe->options, error))
        return self;
    evaluator_free(self);
    return NULL;
}

static void return_evaluator(const Operation *operation, void *evaluator)
{
    sqlite3_reset(((Evaluator *)evaluator)->statement);
    Expression *expression = operation->data;
    HOLD(&expression->lock);
    g_ptr_array_add(expression->idle, evaluator);
}

static const char *take_result(sqlite3_value *result, Batch *batch, Value *value)
{
    int type = sqlite3_value_type(result);
    if (type == SQLITE_INTEGER) {
        *value = value_scalar(VALUE_INTEGER, sqlite3_value_int64(result));
    } else if (type == SQLITE_FLOAT) {
        *value = value_real(sqlite3_value_double(result));
    } else if (type != SQLITE_NULL) {
        const char *bytes = sqlite3_value_blob(result);
        *value = batch_store(batch, type == SQLITE_TEXT ? VALUE_TEXT : VALUE_BLOB, bytes,
                             (size_t)sqlite3_value_bytes(result));
        value->flags = type == SQLITE_TEXT ? VALUE_MARKED : 0;
    }
    return type == SQLITE_TEXT && utf8_valid_length(value->bytes, value->length) < value->length
               ? "gives text that is not UTF-8; keep it a blob"
               : NULL;
}

static const char *evaluate(const Operation *operation, Pass *pass, Value *row)
{
    Evaluator *self = pass->tool;
    *self = (Evaluator){self->bench, self->statement, operation, pass, row};
    if (sqlite3_step(self->statement) != SQLITE_ROW) {
        const char *problem =
            fit_refuse(&pass->fitting, "cannot be evaluated: %s", sqlite3_errmsg(self->bench->db));
        sqlite3_reset(self->statement);
        return problem;
    }
    sqlite3_value *result = sqlite3_column_value(self->statement, 0);
    const Expression *expression = operation->data;
    if (self->is_rounded && expression->needs_exact_numbers && pass->fitting.options->strict)
        return "is a number that SQLite's floats cannot hold; cast it to text, or set strict=no to round it";
    if (expression->is_filter)
        return sqlite3_value_int(result) ? NULL : ROW_DROPPED;
    return take_result(result, pass->fitting.batch, operation_output(operation, row, 0));
}

/* Only a WHERE refuses the functions that work on many rows. */
static bool check_expression(const Planner *planner, const Operation *operation, const char *text,
                             GError **error)
{
    g_autofree char *as_condition = sql_format("SELECT 1 FROM " WORKBENCH_ROWS " WHERE (%s\n)", text);
    Evaluator *evaluator = borrow_evaluator(operation, error);
    bool is_sound = evaluator && workbench_prepare(evaluator->bench, as_condition, error);
    if (evaluator)
        return_evaluator(operation, evaluator);
    g_autofree char *names = shape_list_names(planner->shape);
    if (!is_sound && error && strstr((*error)->message, "no such column"))
        error_append(error, "; the columns here are %s, and text goes in single quotes", names);
    else if (!is_sound && error && strstr((*error)->message, "misuse of"))
        error_append(error, "; a step sees one row at a time, so use a query for that");
    return is_sound;
}

static Operation *add_expression(Planner *planner, const char *text, bool is_filter, GError **error)
{
    Operation *operation = planner_add(planner, OPERATION_MAY_REFUSE | (is_filter ? OPERATION_DROPS : 0U));
    /* To round can hardly change which of two numbers is greater, but it does make them equal. */
    bool needs_exact_numbers =
        !is_filter || g_regex_match_simple("(?<![<>])=|<>|\\bIN\\b", text, G_REGEX_CASELESS, 0);
    Expression *expression = operation->data = g_new(Expression, 1);
    *expression = (Expression){planner->program->recipe, .is_filter = is_filter, needs_exact_numbers,
                               g_ptr_array_new_with_free_func(evaluator_free), PTHREAD_MUTEX_INITIALIZER};
    operation->free_data = expression_free;
    if (!sql_check_fragment(text, SQL_BRACKET_NAMES, error) ||
        !expression_read(planner, operation, text, &expression->text, error))
        return NULL;
    text = expression->text.sql->str;
    expression->select =
        sql_format(is_filter ? "SELECT CASE WHEN (%s\n) THEN 1 END FROM %s" : "SELECT (%s\n) FROM %s", text,
                   WORKBENCH_ROWS);
    operation->apply = evaluate;
    operation->borrow_tool = borrow_evaluator;
    operation->return_tool = return_evaluator;
    return check_expression(planner, operation, text, error) ? operation : NULL;
}

bool plan_filter(Planner *planner, GError **error)
{
    g_autofree char *text = words_take_rest(planner, error);
    return text && add_expression(planner, text, true, error);
}

bool plan_set(Planner *planner, GError **error)
{
    g_autofree char *name = words_take(planner, error);
    g_autofree char *text =
        name && words_expect(planner, "=", error) ? words_take_rest(planner, error) : NULL;
    if (!text || !planner_check_free(planner, name, shape_find_namesake(planner->shape, name), error))
        return false;
    Token first = sql_token(text, SQL_BRACKET_NAMES);
    const Column *alone =
        token_is(first, "NULL") || *token_end(first) ? NULL : column_named_by(first, planner->shape);
    if (alone) {
        planner_alias(planner, name, alone);
        return true;
    }
    Operation *operation = add_expression(planner, text, false, error);
    if (operation)
        planner_write(planner, operation, name,
                      &(Column){.type = type_of(TYPE_ANY), .storage = STORAGE_AS_GIVEN});
    return operation != NULL;
}
