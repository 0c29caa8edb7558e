/* Settles, from the top of a file, its delimiter, whether it has a header, and which columns it holds. Only
 * the first record decides, so the answer is the same however much of the file has arrived. */
#include "core/names.h"
#include "format/csv.h"
#include "spoolfs/calendar.h"
#include "spoolfs/number.h"

enum { MAX_HEADER_BYTES = 16 << 20 };

/* The first record, as read with one delimiter. */
typedef struct {
    char delimiter;
    Shape *names;
    size_t fields;  /* more than there are names, if over the limit */
    size_t matches; /* names that the target has */
    size_t named;   /* fields that are not empty */
    size_t length;  /* of its text, with the line break */
    uint64_t lines; /* that it spans */
    bool complete;  /* its end has arrived */
    bool any_quoted;
    bool all_quoted; /* and not because each name has to be */
    bool spaced;     /* a space follows each delimiter */
    bool has_rival;  /* another delimiter explains it as well */
    const char *problem;
} FirstRecord;

static void first_record_clear(FirstRecord *record)
{
    shape_free(record->names);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FirstRecord, first_record_clear)

static FirstRecord read_record(const TextInput *input, size_t offset, char delimiter, bool trim,
                               const Shape *target)
{
    g_auto(Buffer) copy = {0};
    buffer_append(&copy, input->text.data + offset, input->text.length - offset);
    CsvDialect dialect = {.delimiter = delimiter, .trim = trim, .null = ""};
    CsvCursor cursor = csv_cursor_start(&dialect, copy.data, copy.length, 0, &(Lookahead){0});
    size_t room = MIN(copy.length + 1, SHAPE_MAX_COLUMNS);
    g_autofree Value *fields = g_new(Value, room);
    FirstRecord record = {delimiter, shape_new(), csv_read_record(&cursor, fields, room)};
    record.length = (size_t)(cursor.at - copy.data);
    record.lines = cursor.line;
    record.problem = cursor.problem;
    record.complete =
        input->ended || cursor.at < cursor.end || (record.length && cursor.at[-1] == '\n' && !cursor.problem);

    size_t quoted = 0;
    bool needless = false;
    record.spaced = record.fields > 1;
    for (size_t i = 0; i < MIN(record.fields, room); i++) {
        /* What is too long for a header is not worth matching. */
        g_autofree char *name = record.length > MAX_HEADER_BYTES ? g_strdup("") : value_to_string(&fields[i]);
        shape_add(record.names, name, type_of(TYPE_ANY));
        quoted += fields[i].kind == VALUE_TEXT;
        record.named += fields[i].length != 0;
        record.spaced &= (fields[i].kind == VALUE_FIELD && *name == ' ') == (i > 0);
        needless |= !csv_name_needs_quotes(name, delimiter);
    }
    record.any_quoted = quoted > 0;
    record.all_quoted = quoted == record.fields && needless;
    record.matches = target ? names_count_matches(record.names, target) : 0;
    return record;
}

static size_t count_writable(const Shape *target)
{
    size_t count = 0;
    for (size_t i = 0; i < target->count; i++)
        count += !target->columns[i].generated_sql;
    return count;
}

static bool has_target_width(const FirstRecord *record, const Shape *target)
{
    return record->fields == target->count || record->fields == count_writable(target);
}

/* How well a delimiter explains the record. */
static size_t score(const FirstRecord *record, const Shape *target, char usual)
{
    if (record->problem)
        return 0;
    /* Quotes that open a field bear the delimiter out: another would split what they enclose. */
    if (!target)
        return record->fields + (record->any_quoted && record->fields > 1 ? 1U << 29 : 0) +
               (usual == '\t' && record->delimiter == usual && record->fields > 1 ? 1U << 30 : 0);
    if (record->matches == record->fields)
        return 4 * (size_t)SHAPE_MAX_COLUMNS + record->fields;
    return 1 + 2 * record->matches + has_target_width(record, target);
}

static FirstRecord read_best(const TextInput *input, size_t offset, char given, char usual,
                             const ReadPlan *plan)
{
    const Shape *target = plan->target;
    bool trim = plan->options->trim;
    FirstRecord best = read_record(input, offset, (char)(given ? given : usual), trim, target);
    for (const char *other = CSV_DELIMITERS; *other && !given; other++) {
        if (*other == usual || !memchr(input->text.data + offset, *other, input->text.length - offset))
            continue;
        FirstRecord record = read_record(input, offset, *other, trim, target);
        bool better = score(&record, target, usual) > score(&best, target, usual);
        if (record.fields > 1 && score(&record, target, usual) == score(&best, target, usual))
            best.has_rival = true;
        first_record_clear(better ? &best : &record);
        best = better ? record : best;
    }
    return best;
}

static bool may_lack_header(const ReadPlan *plan)
{
    return plan->options->header == HEADER_NO ||
           (plan->options->header == HEADER_AUTO && plan->appending && plan->target);
}

static bool await_record(TextInput *input, char given, char usual, const ReadPlan *plan, FirstRecord *record,
                         GError **error)
{
    for (;;) {
        first_record_clear(record);
        *record = read_best(input, 0, given, usual, plan);
        if (record->fields > SHAPE_MAX_COLUMNS)
            return fail(error, ERROR_DATA, "line %" G_GUINT64_FORMAT ": there are over %d columns, the limit",
                        input->line, SHAPE_MAX_COLUMNS);
        if (record->length > MAX_HEADER_BYTES && !may_lack_header(plan))
            return fail(error, ERROR_DATA,
                        "line %" G_GUINT64_FORMAT ": the header is over 16 MiB long; is a quote left open?",
                        input->line);
        if (record->complete)
            return true;
        /* Each try starts over, so a long record is tried again only when it has doubled. */
        size_t wanted = input->text.length < BATCH_BYTES ? input->text.length + 1 : 2 * input->text.length;
        while (!input->ended && input->text.length < wanted)
            if (!text_input_read(input, error))
                return false;
    }
}

/* The length of a record without its line break. */
static size_t text_length(const char *text, size_t length)
{
    while (length && (text[length - 1] == '\n' || text[length - 1] == '\r'))
        length--;
    return length;
}

/* Passes over blank lines and a spreadsheet's "sep=;" line. */
static bool find_first_record(TextInput *input, char usual, const ReadPlan *plan, FirstRecord *record,
                              GError **error)
{
    char given = plan->options->delimiter;
    bool blank_is_row =
        plan->target && plan->target->count == 1 && (plan->appending || plan->options->header == HEADER_NO);
    while (await_record(input, given, usual, plan, record, error)) {
        const char *text = input->text.data;
        size_t length = text_length(text, record->length);
        if (!record->length)
            return fail(error, ENODATA, "the file is empty");
        if (length == 5 && g_ascii_strncasecmp(text, "sep=", 4) == 0 && text[4] != '"' && text[4] > 0)
            given = (char)(given ? given : text[4]);
        else if (length || blank_is_row)
            return true;
        size_t blank = length ? record->length : 0;
        uint64_t lines = length != 0;
        for (; !blank_is_row && blank < input->text.length && (text[blank] == '\n' || text[blank] == '\r');
             blank++)
            lines += text[blank] == '\n' || blank + 1 == input->text.length || text[blank + 1] != '\n';
        text_input_drop(input, blank, lines);
    }
    return false;
}

/* Points to skip= if the header turns out to be further down. */
static void suggest_skip(const TextInput *input, char usual, const ReadPlan *plan, GError **error)
{
    size_t offset = 0;
    uint64_t line = input->line;
    bool follows_row = false;
    for (int tries = 0; tries < CSV_TITLE_LINES && offset < input->text.length; tries++) {
        g_auto(FirstRecord) record = read_best(input, offset, plan->options->delimiter, usual, plan);
        if (tries && record.matches == record.fields) {
            error_append(error, "; the header seems to be on line %" G_GUINT64_FORMAT, line);
            if (follows_row)
                error_append(
                    error, ", below what may be a row; move it to the top, or if that is a title, use skip=");
            else
                error_append(error, ", so set skip=%" G_GUINT64_FORMAT, line - 1);
            return;
        }
        follows_row |= record.named > 1 && has_target_width(&record, plan->target);
        offset += record.length;
        line += record.lines;
    }
}

static bool refuse_header(const FirstRecord *record, const ReadPlan *plan, GError **error)
{
    g_autofree const Column **matches = names_match(record->names, plan->target);
    size_t unknown = 0;
    while (matches[unknown])
        unknown++;
    const char *name = record->names->columns[unknown].name;
    g_autofree char *shown = error_excerpt(name, strlen(name));
    g_autofree char *columns = shape_list_names(plan->target);
    if (name_match(name, plan->target))
        return fail(error, ERROR_DATA, "the header has column %s twice; rename one", shown);
    if (record->matches)
        return fail(error, ERROR_DATA,
                    "the header has column %s, which the table lacks; its columns are %s%s", shown, columns,
                    plan->appending ? "; if the line is data, set header=no" : "");
    return fail(error, ERROR_DATA,
                "this is not a header: the table has no column %s; start with a line that names its columns "
                "(%s), or set header=no, skip= or delimiter=",
                shown, columns);
}

/* A header for a new table has nothing to be checked against, so what would make a senseless table is
 * refused. */
static bool check_new_header(const FirstRecord *record, GError **error)
{
    size_t named = record->named;
    size_t values = 0;
    for (size_t i = 0; i < record->names->count; i++) {
        const char *name = record->names->columns[i].name;
        Decimal decimal;
        Moment moment;
        values += decimal_parse(name, strlen(name), &decimal) || moment_parse(name, strlen(name), &moment);
    }
    if (named && values == named)
        return fail(error, ERROR_DATA,
                    "this looks like data, not a header; set header=no, or header=yes to take it as one");
    if (record->fields > 1 && (!named || (named == 1 && *record->names->columns[0].name)))
        return fail(
            error, ERROR_DATA,
            "this looks like a title, not a header; set skip= to the number of lines above the header, "
            "or header=yes to take it as one");
    return true;
}

static bool name_by_position(const FirstRecord *record, const Shape *target, CsvLayout *layout,
                             GError **error)
{
    layout->shape = shape_new();
    for (size_t i = 0; !target && i < record->fields; i++) {
        g_autofree char *name = g_strdup_printf("column_%zu", i + 1);
        shape_add(layout->shape, name, type_of(TYPE_ANY));
    }
    if (!target)
        return true;
    if (!has_target_width(record, target)) {
        g_autofree char *columns = shape_list_names(target);
        return fail(
            error, ERROR_DATA,
            "the row has %zu fields, but the table has %zu columns (%s); give them all, or start with a "
            "header that names those given",
            record->fields, target->count, columns);
    }
    GString *header = g_string_new(NULL);
    for (size_t i = 0; i < target->count; i++) {
        if (record->fields != target->count && target->columns[i].generated_sql)
            continue;
        if (layout->shape->count)
            g_string_append_c(header, record->delimiter);
        g_string_append(header, shape_add(layout->shape, target->columns[i].name, type_of(TYPE_ANY))->name);
    }
    layout->header = g_string_free(header, false);
    return true;
}

/* A header such as "id, name" shows that the spaces belong to the delimiter. */
static void follow_spacing(const TextInput *input, FirstRecord *record, const ReadPlan *plan,
                           CsvLayout *layout)
{
    if (!record->spaced || options_given(plan->options, "trim"))
        return;
    FirstRecord trimmed = read_record(input, 0, record->delimiter, true, plan->target);
    bool agrees = trimmed.length == record->length && !trimmed.problem;
    first_record_clear(agrees ? record : &trimmed);
    if (!agrees)
        return;
    *record = trimmed;
    layout->dialect.trim = true;
    notes_add(plan->notes, "the header has a space after each delimiter, so fields were trimmed; to keep the "
                           "spaces, set trim=no");
}

/* A spreadsheet saves every column that was ever formatted. Those that the table lacks must stay empty. */
static void drop_spare_columns(FirstRecord *record, const Shape *target, CsvLayout *layout)
{
    g_autofree const Column **matches = names_match(record->names, target);
    Shape *names = record->names;
    while (names->count > 1 && !*names->columns[names->count - 1].name && !matches[names->count - 1]) {
        column_clear(&names->columns[--names->count]);
        record->fields--;
        layout->spare_fields++;
    }
}

static bool names_alike(const char *name, const Shape *target)
{
    g_autofree char *bare = g_strstrip(g_strdup(name));
    return g_ascii_strcasecmp(bare, name_match(name, target)->name) == 0;
}

static bool take_header(TextInput *input, FirstRecord *record, const ReadPlan *plan, CsvLayout *layout,
                        GError **error)
{
    if (!plan->target && record->has_rival)
        return fail(error, ERROR_DATA,
                    "the header has as many of one delimiter as of another; set delimiter=");
    follow_spacing(input, record, plan, layout);
    bool may_be_data = may_lack_header(plan) && has_target_width(record, plan->target);
    if (may_be_data && record->fields == 1 && !names_alike(record->names->columns[0].name, plan->target))
        return fail(error, ERROR_DATA, "this could be the header or a row; set header=yes or header=no");
    if (plan->target && !may_be_data)
        drop_spare_columns(record, plan->target, layout);
    if (plan->target && record->matches < record->fields)
        return refuse_header(record, plan, error);
    if (!plan->target && plan->options->header == HEADER_AUTO && !check_new_header(record, error))
        return false;
    /* An export quotes a first value that equals the first name. It cannot where the name is already quoted,
     * and does not where that would turn a number into text. */
    const char *first = record->names->columns[0].name;
    Decimal decimal;
    if (!csv_name_needs_quotes(first, record->delimiter) && !decimal_parse(first, strlen(first), &decimal))
        layout->header = g_strndup(input->text.data, text_length(input->text.data, record->length));
    layout->dialect.quotes_everything = record->all_quoted;
    layout->shape = g_steal_pointer(&record->names);
    text_input_drop(input, record->length, record->lines);
    return true;
}

bool csv_read_layout(TextInput *input, char usual_delimiter, const ReadPlan *plan, CsvLayout *layout,
                     GError **error)
{
    const Options *options = plan->options;
    g_auto(FirstRecord) record = {0};
    if (!find_first_record(input, usual_delimiter, plan, &record, error))
        return false;
    layout->dialect =
        (CsvDialect){record.delimiter, options->trim, false, options->null, strlen(options->null)};
    layout->decimal_in_doubt = record.delimiter == ';' && !options->delimiter;
    layout->hint = !plan->target        ? "; if a title stands above the header, set skip="
                   : record.fields == 1 ? ", or set delimiter="
                                        : "";

    bool is_data =
        options->header == HEADER_NO || (may_lack_header(plan) && (!record.matches || !record.named));
    size_t valid = utf8_valid_length(input->text.data, record.length);
    if (valid < record.length || (!is_data && memchr(input->text.data, 0, record.length))) {
        g_propagate_error(
            error, text_not_utf8(input->line, (char)(valid < record.length ? input->text.data[valid] : 0)));
        return false;
    }
    bool is_json = options->header == HEADER_AUTO && !record.matches && record.length > 2 &&
                   memcmp(input->text.data, "{\"", 2) == 0 && !(is_data && plan->target->count == 1);
    bool done = is_json          ? fail(error, ERROR_DATA,
                                        "this looks like JSON Lines, and a file's name says how it is read; write it "
                                                 "under a name that ends in .jsonl")
                : is_data        ? name_by_position(&record, plan->target, layout, error)
                : record.problem ? fail(error, ERROR_DATA, "%s", record.problem)
                                 : take_header(input, &record, plan, layout, error);
    if (!done)
        g_prefix_error(error, "line %" G_GUINT64_FORMAT ": ", input->line);
    if (!done && plan->target)
        suggest_skip(input, usual_delimiter, plan, error);
    return done;
}
