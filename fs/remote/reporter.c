#include "remote/reporter.h"

#include <poll.h>
#include <stddef.h>
#include <unistd.h>

void reporter_cut_off(Reporter *reporter)
{
    cancel_request(&reporter->cancel, "the connection to the run was lost");
    HOLD(&reporter->lock);
    reporter->is_cut_off = true;
}

/* With `writing` held. */
static void write_out(Reporter *reporter, const GString *lines)
{
    for (size_t done = 0; done < lines->len;) {
        ssize_t written = write(STDOUT_FILENO, lines->str + done, lines->len - done);
        if (written < 0) {
            reporter_cut_off(reporter);
            return;
        }
        done += (size_t)written;
    }
}

void reporter_say(Reporter *reporter, GString *lines)
{
    g_autoptr(GString) owned = lines;
    HOLD(&reporter->writing);
    write_out(reporter, owned);
}

void reporter_beat(Reporter *reporter)
{
    const Observer *observer = &reporter->observer;
    g_autoptr(GString) line = g_string_new(NULL);
    message_append(line, "rows", "ii", (int64_t)observer->rows,
                   reporter->is_share ? 0 : (int64_t)observer->expected);
    /* The thread that listens must never be stuck behind a connection that has died. */
    if (pthread_mutex_trylock(&reporter->writing) != 0)
        return;
    if (poll(&(struct pollfd){STDOUT_FILENO, POLLOUT}, 1, 0) > 0)
        write_out(reporter, line);
    pthread_mutex_unlock(&reporter->writing);
}

void reporter_hear(Reporter *reporter, const Message *message)
{
    HOLD(&reporter->lock);
    Tally tally = tally_of(message);
    if (message_is(message, "cancel"))
        cancel_request(&reporter->cancel, "the job was cancelled");
    if (message_is(message, "dealt") && tally.position < reporter->dealt_count) {
        reporter->dealt[tally.position] = tally_add((Tally){0}, &tally);
        reporter->dealt[tally.position].state = "committed";
    }
    if (message_is(message, "answer") && !reporter->has_answer) {
        reporter->answer = outcome_of(message);
        reporter->has_answer = true;
        pthread_cond_signal(&reporter->answered);
    }
}

/* A cancel does not end the wait: the run answers in any case, and both must agree on what it said. */
static bool ask(Reporter *reporter, GString *lines, GError **error)
{
    reporter_say(reporter, lines);
    HOLD(&reporter->lock);
    while (!reporter->has_answer && !reporter->is_cut_off)
        cancel_wait(NULL, &reporter->answered, &reporter->lock, NULL);
    reporter->dealt_count = 0;
    if (!reporter->has_answer)
        return cancel_check(&reporter->cancel, error);
    reporter->has_answer = false;
    if (!reporter->answer)
        return true;
    g_propagate_error(error, g_steal_pointer(&reporter->answer));
    return false;
}

static void tell_log(Observer *observer, const char *subject, const char *text)
{
    GString *line = g_string_new(NULL);
    message_append(line, "log", "tt", subject, text);
    reporter_say((Reporter *)observer, line);
}

static void tell_left_out(Observer *observer, const char *what)
{
    GString *line = g_string_new(NULL);
    message_append(line, "left_out", "t", what);
    reporter_say((Reporter *)observer, line);
}

static void tell_reject(Observer *observer, const char *subject, const Reject *reject)
{
    GString *line = g_string_new("reject");
    message_add(line, "titt", subject, (int64_t)reject->line, reject->rule, reject->reason);
    for (size_t i = 0; i < reject->count; i++)
        message_add(line, "t", reject->values[i]);
    reporter_say((Reporter *)observer, g_string_append_c(line, '\n'));
}

static GString *spell_tallies(const Tally *tallies, size_t count)
{
    GString *lines = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        tally_append(lines, "tally", tallies[i].position, &tallies[i]);
    return lines;
}

static void tell_tallies(Observer *observer, const Tally *tallies, size_t count)
{
    Reporter *self = (Reporter *)observer;
    if (!self->is_share)
        reporter_say(self, g_string_append(spell_tallies(tallies, count), "record\n"));
}

static bool tell_intent(Observer *observer, const Intent *intent, GError **error)
{
    Reporter *self = (Reporter *)observer;
    if (self->is_share) {
        tally_append(g_string_truncate(self->done, 0), "done", 0, intent->tallies);
        return true;
    }
    GString *lines = spell_tallies(intent->tallies, intent->count);
    message_append(lines, "intend", "tti", intent->identity, intent->transaction, (int64_t)intent->is_last);
    return ask(self, lines, error);
}

static void tell_fate(Observer *observer, Fate fate)
{
    Reporter *self = (Reporter *)observer;
    GString *line = g_string_new(self->is_share && fate == FATE_COMMITTED ? self->done->str : NULL);
    if (!self->is_share)
        message_append(line, "conclude", "i", (int64_t)fate);
    reporter_say(self, line);
}

static bool hand_back(Dealer *dealer, char **shares, Tally *done, G_GNUC_UNUSED Cancel *cancel,
                      GError **error)
{
    Reporter *self = (Reporter *)(void *)((char *)dealer - offsetof(Reporter, dealer));
    GString *lines = g_string_new(NULL);
    for (char **share = shares; *share; share++)
        message_append(lines, "share", "t", *share);
    {
        HOLD(&self->lock);
        self->dealt = done;
        self->dealt_count = g_strv_length(shares);
    }
    return ask(self, g_string_append(lines, "deal\n"), error);
}

void reporter_init(Reporter *reporter, Cancel *parent)
{
    *reporter = (Reporter){{tell_log, tell_left_out, tell_reject, tell_tallies, tell_intent, tell_fate},
                           {hand_back},
                           {.parent = parent},
                           .done = g_string_new(NULL),
                           .writing = PTHREAD_MUTEX_INITIALIZER,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .answered = PTHREAD_COND_INITIALIZER};
}

void reporter_clear(Reporter *reporter)
{
    g_string_free(reporter->done, true);
    g_clear_error(&reporter->answer);
}
