/* A subscriber's mark is four words: what describe_storage said, its own terms, a word that no other mark
 * has, and its position. */
#include "journals/internal.h"

enum { STORAGE, TERMS, NONCE, POSITION, WORDS };

static char *make_mark(const char *storage, const char *terms, const char *position)
{
    g_autofree char *nonce = g_uuid_string_random();
    return g_strjoin(" ", storage, terms, nonce, position, NULL);
}

static char *digest_storage(const Journal *journal, GError **error)
{
    if (!journal->fits)
        return g_strdup("unfit");
    g_autofree char *storage = journal->journaler->describe_storage(journal->db, journal->table, error);
    return storage ? bookmark_digest(PARAMETERS(journal->installed, storage)) : NULL;
}

/* NULL if it is of no use with the journal as that is now. */
static char **split_mark(const Journal *journal, const char *mark, const char *storage)
{
    g_auto(GStrv) words = g_strsplit(mark ? mark : "", " ", WORDS);
    return journal->fits && g_strv_length(words) == WORDS && strcmp(words[STORAGE], storage) == 0
               ? g_steal_pointer(&words)
               : NULL;
}

char **journal_list_subscribers(const Relation *table, Cancel *cancel, GError **error)
{
    g_auto(Journal) journal = {0};
    g_autoptr(Answer) marks =
        journal_open(&journal, table, false, cancel, error) ? bookmarks_list(&journal.marks, error) : NULL;
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (size_t i = 0; marks && i < marks->count; i++)
        if (strcmp(answer_text(marks, i, BOOKMARK_OWNER), NO_SUBSCRIBER) != 0)
            g_strv_builder_add(names, answer_text(marks, i, BOOKMARK_OWNER));
    return marks ? g_strv_builder_end(names) : NULL;
}

static bool find_subscriber(const Journal *journal, const char *subscriber, char **mark, GError **error)
{
    return bookmark_read(&journal->marks, subscriber, mark, error) &&
           (*mark || fail(error, ENOENT, "there is no such subscriber"));
}

bool journal_count_pending(const Relation *table, const char *subscriber, Cancel *cancel, int64_t *count,
                           GError **error)
{
    g_auto(Journal) journal = {0};
    g_autofree char *mark = NULL;
    g_autofree char *storage = NULL;
    if (!journal_open(&journal, table, false, cancel, error) ||
        !find_subscriber(&journal, subscriber, &mark, error) || !(storage = digest_storage(&journal, error)))
        return false;
    g_auto(GStrv) words = split_mark(&journal, mark, storage);
    g_autofree char *keys =
        words ? journal.journaler->select_keys(journal.table, &journal.log, words[POSITION]) : NULL;
    *count = NO_COUNT;
    return !keys || db_integer(journal.db, count, error, "SELECT count(*) FROM (%s) AS touched", keys);
}

bool journal_subscribe(const Relation *table, const char *subscriber, Cancel *cancel, Notes *notes,
                       GError **error)
{
    g_auto(Journal) journal = {0};
    g_autofree char *mark = NULL;
    if (!journal_open(&journal, table, false, cancel, error) ||
        !bookmark_read(&journal.marks, subscriber, &mark, error))
        return false;
    if (mark && journal.fits)
        return true;
    journal_clear(&journal);
    if (!journal_open(&journal, table, true, cancel, error) ||
        (!journal.fits && !journal_install(&journal, error)))
        return false;
    if (!journal.fits)
        notes_add(notes, "the table has been altered or replaced, so its journal was started anew");
    g_autofree char *first = make_mark("new", "-", "-");
    return bookmark_write(&journal.marks, subscriber, first, error) &&
           journal.db->driver->commit(journal.db, error);
}

/* A subscriber without a usable mark may be reading the whole table, and will need all that came after. */
static bool prune(const Journal *journal, GError **error)
{
    g_autofree char *storage = digest_storage(journal, error);
    g_autoptr(Answer) marks = storage ? bookmarks_list(&journal->marks, error) : NULL;
    if (!marks)
        return false;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (size_t i = 0; i < marks->count; i++) {
        g_auto(GStrv) words = split_mark(journal, answer_text(marks, i, BOOKMARK_TEXT), storage);
        if (words)
            g_strv_builder_add(builder, words[POSITION]);
        else if (strcmp(answer_text(marks, i, BOOKMARK_OWNER), NO_SUBSCRIBER) != 0)
            return true;
    }
    g_auto(GStrv) positions = g_strv_builder_end(builder);
    return !*positions || journal->journaler->prune(journal->db, &journal->log, positions, error);
}

bool journal_unsubscribe(const Relation *table, const char *subscriber, Cancel *cancel, GError **error)
{
    g_auto(Journal) journal = {0};
    g_autofree char *mark = NULL;
    return journal_open(&journal, table, true, cancel, error) &&
           find_subscriber(&journal, subscriber, &mark, error) &&
           bookmark_remove(&journal.marks, subscriber, error) && prune(&journal, error) &&
           journal.db->driver->commit(journal.db, error);
}

bool journal_acknowledge(const Relation *table, const char *subscriber, const Backlog *backlog,
                         Cancel *cancel, GError **error)
{
    g_auto(Journal) journal = {0};
    return !backlog->recorded || !backlog->next ||
           (journal_open(&journal, table, true, cancel, error) &&
            bookmark_replace(&journal.marks, subscriber, backlog->recorded, backlog->next, error) &&
            prune(&journal, error) && journal.db->driver->commit(journal.db, error));
}

static const char *find_reason_for_whole(const char *mark, const Backlog *backlog, char **words,
                                         const char *terms)
{
    if (!mark)
        return "the target has no rows from this journal yet";
    if (!words)
        return "the table was emptied, rewritten or altered, or its journal or this subscriber is new";
    if (g_strcmp0(mark, backlog->recorded) != 0)
        return "the journal has no record of the last run, which was cut off, or a database has been "
               "restored";
    return strcmp(words[TERMS], terms) != 0 ? "the job's keys have changed" : NULL;
}

/* A key with a NULL in it equals nothing, so its row could not be found. */
static bool count_touched(const Journal *journal, const char *keys, int64_t *count, GError **error)
{
    g_autoptr(GString) whole = g_string_new("1 = 1");
    for (char **column = journal->table->shape->key; *column; column++)
        sql_append(whole, " AND %N IS NOT NULL", *column);
    g_autoptr(Answer) counts =
        db_ask(journal->db, error, "SELECT count(*), count(CASE WHEN %s THEN 1 END) FROM (%s) AS touched",
               whole->str, keys);
    if (counts)
        *count = answer_integer(counts, 0, 1) == answer_integer(counts, 0, 0) ? answer_integer(counts, 0, 0)
                                                                              : NO_COUNT;
    return counts != NULL;
}

bool journal_find_backlog(Connection *db, const TableName *table, const char *subscriber, const char *terms,
                          const char *mark, Backlog *backlog, GError **error)
{
    g_auto(Journal) journal = {0};
    g_autofree char *storage = NULL;
    if (!journal_look(&journal, db, table, error) ||
        !bookmark_read(&journal.marks, subscriber, &backlog->recorded, error) ||
        !(storage = digest_storage(&journal, error)))
        return false;
    if (!journal.table || !journal.table->shape->key)
        return fail(error, EBUSY, "the table changed as the job began; run it again");
    backlog->key = g_strdupv(journal.table->shape->key);
    g_auto(GStrv) words = split_mark(&journal, backlog->recorded, storage);
    int64_t touched = NO_COUNT;
    if (!(backlog->why_whole = find_reason_for_whole(mark, backlog, words, terms))) {
        backlog->keys = journal.journaler->select_keys(journal.table, &journal.log, words[POSITION]);
        if (!count_touched(&journal, backlog->keys, &touched, error))
            return false;
    }
    if (backlog->keys && touched == NO_COUNT) {
        g_clear_pointer(&backlog->keys, g_free);
        backlog->why_whole = "a row with a NULL in its key has changed";
    }
    if (!touched)
        return true;
    g_autofree char *position =
        journal.fits ? journal.journaler->find_position(db, &journal.log, error) : g_strdup("-");
    backlog->next = position ? make_mark(storage, terms, position) : NULL;
    return position != NULL;
}

void backlog_clear(Backlog *backlog)
{
    g_free(backlog->recorded);
    g_free(backlog->next);
    g_free(backlog->keys);
    g_strfreev(backlog->key);
}
