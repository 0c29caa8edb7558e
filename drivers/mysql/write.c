/* A load is a series of LOAD DATA statements in one transaction. Those turn errors into warnings, and pass
 * over the rows at fault, so each is followed by a look at both. One chunk fills while another is sent, so
 * that the server never waits. */
#include <mysqld_error.h>

#include "driver.h"

enum { CHUNK_BYTES = 2 << 20 };

typedef struct {
    Buffer bytes;
    uint64_t rows;
} Chunk;

typedef struct {
    RowSink sink;
    Mysql *my;
    const LoadPlan *plan;
    Located target;
    Encoder *encoder;
    char *load, *stage;
    bool judges_references;
    Chunk filling;

    bool is_sending;
    pthread_t sender; /* until it is joined, it has the connection and what follows */
    Chunk leaving;
    uint64_t sent; /* rows */
    Blame blame;
} Loader;

static void blame_row(Loader *self, const char *message)
{
    Blame *blame = &self->blame;
    g_auto(GStrv) row = g_regex_split_simple(" at row (\\d+)$", message, G_REGEX_RAW, 0);
    g_auto(GStrv) entry = g_regex_split_simple("^Duplicate entry '(.*)' for key '(?:.*\\.)?(.*)'$", message,
                                               G_REGEX_RAW | G_REGEX_DOTALL, 0);
    blame->is_of_a_row = true;
    if (g_strv_length(row) > 1)
        blame->row = self->sent + g_ascii_strtoull(row[1], NULL, 10);
    if (g_strv_length(entry) < 3 ||
        !(blame->columns = my_list_key_columns(self->my, &self->target.table, entry[2])))
        return;
    g_auto(GStrv) values = g_strsplit(entry[1], "-", (int)g_strv_length(blame->columns));
    blame->values = g_strjoinv(", ", values);
    blame->repeated = true;
}

static bool judge_warnings(Loader *self, int64_t loaded, GError **error)
{
    bool is_whole = (uint64_t)loaded == self->leaving.rows;
    g_autoptr(Answer) warnings = mysql_warning_count(self->my->handle)
                                     ? my_ask(self->my, error, "SHOW WARNINGS LIMIT 64")
                                     : answer_new();
    for (size_t i = 0; warnings && i < warnings->count; i++) {
        const char *message = answer_text(warnings, i, 2), *place = strstr(message, " at row ");
        if (answer_integer(warnings, i, 1) == ER_BINLOG_UNSAFE_STATEMENT ||
            (is_whole && !self->plan->options->strict))
            continue;
        blame_row(self, message);
        g_autofree char *valid = g_utf8_make_valid(message, place ? place - message : -1);
        return fail(error, ERROR_DATA, "%s; correct the row%s", valid,
                    is_whole ? ", or set strict=no to let the server change it" : "");
    }
    return warnings && (is_whole || fail(error, ERROR_DATA,
                                         "the server took %" G_GINT64_FORMAT " of %" G_GUINT64_FORMAT
                                         " rows; look at the table's triggers",
                                         loaded, self->leaving.rows));
}

/* Returns an error, or NULL. */
static void *send_chunk(void *loader)
{
    Loader *self = loader;
    Mysql *my = self->my;
    GError *error = NULL;
    my->upload = &self->leaving.bytes;
    my->uploaded = 0;
    g_autoptr(Answer) answer = my_ask(my, &error, "%s", self->load);
    my->upload = NULL;
    self->blame.is_of_a_row = !answer && !my->is_broken;
    if (answer && judge_warnings(self, answer->changed, &error))
        self->sent += self->leaving.rows;
    return error;
}

static bool await_sender(Loader *self, GError **error)
{
    void *cause = NULL;
    if (self->is_sending)
        pthread_join(self->sender, &cause);
    self->is_sending = false;
    if (!cause)
        return true;
    self->sink.blame = self->blame;
    self->blame = (Blame){0};
    g_propagate_error(error, cause);
    return false;
}

static bool hand_over(Loader *self, GError **error)
{
    if (!await_sender(self, error))
        return false;
    Buffer spare = self->leaving.bytes;
    spare.length = 0;
    self->leaving = self->filling;
    self->filling = (Chunk){spare};
    self->sender = thread_start(send_chunk, self);
    self->is_sending = true;
    return true;
}

static bool encode_rows(const RowSink *sink, Batch *batch, GError **error)
{
    return my_encode(((const Loader *)sink)->encoder, batch, error);
}

static bool write_rows(RowSink *sink, Batch *batch, GError **error)
{
    Loader *self = (Loader *)sink;
    buffer_append(&self->filling.bytes, batch->encoded.data, batch->encoded.length);
    self->filling.rows += batch->rows;
    return self->filling.bytes.length < CHUNK_BYTES || hand_over(self, error);
}

static bool check_keys_differ(Loader *self, GError **error)
{
    char *const *key = self->plan->key;
    g_autoptr(Answer) twice =
        my_ask(self->my, error, "SELECT CONCAT_WS(', ', %L) FROM %s GROUP BY %L HAVING COUNT(*) > 1 LIMIT 1",
               key, self->stage, key);
    if (!twice || !twice->count)
        return twice != NULL;
    self->sink.blame = (Blame){0, g_strdupv((char **)key), g_strdup(answer_text(twice, 0, 0)), true};
    return fail(error, ERROR_DATA, "the rows have one key twice; keep one of them");
}

static bool merge_stage(Loader *self, GError **error)
{
    g_auto(GStrv) names = shape_written_names(self->plan->shape);
    g_autoptr(GString) match = g_string_new("TRUE"), settings = g_string_new(NULL);
    for (char **name = names; *name; name++)
        if (g_strv_contains((const char *const *)self->plan->key, *name))
            sql_append(match, " AND t.%N = s.%N", *name, *name);
        else
            sql_append(settings, "%s t.%N = s.%N", settings->len ? "," : "SET", *name, *name);
    const char *rows = self->target.rows;
    if (!check_keys_differ(self, error))
        return false;
    self->sink.blame.is_of_a_row =
        !((!settings->len || my_run(self->my, error, "UPDATE %s t JOIN %s s ON %s %s", rows, self->stage,
                                    match->str, settings->str)) &&
          my_run(self->my, error,
                 "INSERT INTO %s (%L) SELECT %L FROM %s s WHERE NOT EXISTS (SELECT 1 FROM %s t WHERE %s)",
                 rows, names, names, self->stage, rows, match->str));
    return !self->sink.blame.is_of_a_row && my_run(self->my, error, "DROP TEMPORARY TABLE %s", self->stage);
}

static bool finish_load(RowSink *sink, GError **error)
{
    Loader *self = (Loader *)sink;
    return (!self->filling.rows || hand_over(self, error)) && await_sender(self, error) &&
           (!self->stage || merge_stage(self, error)) &&
           my_run(self->my, error, "SET foreign_key_checks = 1") &&
           (!self->judges_references || my_check_references(self->my, &self->target.table, error));
}

static void free_loader(RowSink *sink)
{
    Loader *self = (Loader *)sink;
    await_sender(self, NULL);
    blame_clear(&sink->blame);
    located_clear(&self->target);
    my_encoder_free(self->encoder);
    buffer_clear(&self->filling.bytes);
    buffer_clear(&self->leaving.bytes);
    g_free(self->load);
    g_free(self->stage);
    g_free(self);
}

static bool look_at_triggers(const Loader *self, GError **error)
{
    const TableName *name = &self->target.table;
    g_autoptr(Answer) triggers = my_ask(self->my, error,
                                        "SELECT trigger_name FROM information_schema.triggers WHERE "
                                        "event_object_schema = %Q AND event_object_table = %Q",
                                        name->schema, name->name);
    if (triggers && triggers->count && !self->plan->options->triggers)
        return fail(
            error, ERROR_DATA,
            "the " MY_DIALECT
            " driver has no triggers=no, and the table has trigger \"%s\"; drop it, or set triggers=yes",
            answer_text(triggers, 0, 0));
    for (size_t i = 0; triggers && i < triggers->count; i++)
        notes_add(self->my->base.notes, "trigger \"%s\" may have changed values",
                  answer_text(triggers, i, 0));
    return triggers != NULL;
}

static bool set_up_references(Loader *self, GError **error)
{
    const TableName *name = &self->target.table;
    bool is_deferred = my_is_deferred(self->my, name);
    g_autoptr(Answer) keys =
        is_deferred || self->target.is_new ? answer_new() : my_list_references(self->my, name, error);
    for (size_t i = 0; keys && i < keys->count; i++) {
        bool is_parent = table_name_equal(name, &(TableName){(char *)answer_text(keys, i, KEY_PARENT_SCHEMA),
                                                             (char *)answer_text(keys, i, KEY_PARENT)});
        self->judges_references |= is_parent && (mode_replaces(self->plan->mode) ||
                                                 strcmp(answer_text(keys, i, KEY_TABLE), name->name) == 0);
    }
    return keys && my_run(self->my, error, "SET foreign_key_checks = %I",
                          (int64_t) !(is_deferred || self->judges_references));
}

static bool make_stage(Loader *self, GError **error)
{
    g_auto(GStrv) names = shape_written_names(self->plan->shape);
    self->stage = sql_format("%N." MY_STAGE, self->target.table.schema);
    return my_run(self->my, error, "DROP TEMPORARY TABLE IF EXISTS %s", self->stage) &&
           my_run(self->my, error, "CREATE TEMPORARY TABLE %s ENGINE=InnoDB AS SELECT %L FROM %s LIMIT 0",
                  self->stage, names, self->target.rows);
}

/* TRUNCATE would commit. Without checks nothing cascades, even into a table that the user cannot see. */
static bool delete_rows(const Loader *self, GError **error)
{
    return my_run(self->my, error, "SET foreign_key_checks = 0") &&
           my_run(self->my, error, "DELETE FROM %s", self->target.rows);
}

RowSink *my_write(Connection *db, const LoadPlan *plan, GError **error)
{
    Mysql *my = my_of(db);
    Loader *self = g_new(Loader, 1);
    *self = (Loader){{encode_rows, write_rows, finish_load, free_loader},
                     my,
                     plan,
                     my_locate_table(my, &plan->table->name),
                     my_encoder_new(plan)};
    if (!look_at_triggers(self, error) || (mode_replaces(plan->mode) && !delete_rows(self, error)) ||
        !set_up_references(self, error) || (plan->mode == MODE_UPSERT && !make_stage(self, error))) {
        free_loader(&self->sink);
        return NULL;
    }
    g_autofree char *form = my_encoder_spell(self->encoder);
    self->load = sql_format("LOAD DATA LOCAL INFILE 'rows' INTO TABLE %s %s",
                            self->stage ? self->stage : self->target.rows, form);
    return &self->sink;
}
