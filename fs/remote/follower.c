#include "remote/protocol.h"

Follower follower_new(Observer *observer, Cancel *cancel)
{
    return (Follower){observer, cancel, .answers = g_string_new(NULL),
                      .held = g_ptr_array_new_with_free_func((GDestroyNotify)message_free)};
}

void follower_clear(Follower *follower)
{
    buffer_clear(&follower->unread);
    g_string_free(follower->answers, true);
    g_ptr_array_unref(follower->held);
    g_strfreev(follower->shares);
    g_clear_error(&follower->failure);
}

static const char *text_of(const Message *message, size_t field)
{
    return message_text(message, field) ? message_text(message, field) : "";
}

/* Each attempt at a share greets anew. */
static void on_greeting(Follower *self, const Message *message)
{
    self->version = message_integer(message, 1);
    self->ended = false;
    self->rejects_heard = 0;
    g_clear_error(&self->failure);
}

static void on_rows(Follower *self, const Message *message)
{
    uint64_t rows = (uint64_t)message_integer(message, 1);
    self->observer->rows += rows - self->rows;
    self->rows = rows;
    if (message_integer(message, 2))
        self->observer->expected = (uint64_t)message_integer(message, 2);
}

static void on_log(Follower *self, const Message *message)
{
    self->observer->log(self->observer, text_of(message, 1), text_of(message, 2));
}

static void on_left_out(Follower *self, const Message *message)
{
    self->observer->leave_out(self->observer, text_of(message, 1));
}

static void on_reject(Follower *self, const Message *message)
{
    enum { SUBJECT = 1, LINE, RULE, REASON, VALUES };
    if (message->count < VALUES || ++self->rejects_heard <= self->rejects_told)
        return;
    self->rejects_told++;
    Reject reject = {(uint64_t)message_integer(message, LINE), (char *)text_of(message, RULE),
                     (char *)text_of(message, REASON), message->fields + VALUES, message->count - VALUES};
    self->observer->reject(self->observer, text_of(message, SUBJECT), &reject);
}

static Tally *list_held(const Follower *self)
{
    Tally *tallies = g_new(Tally, self->held->len + 1);
    for (guint i = 0; i < self->held->len; i++)
        tallies[i] = tally_of(self->held->pdata[i]);
    return tallies;
}

static void on_record(Follower *self, G_GNUC_UNUSED const Message *message)
{
    g_autofree Tally *tallies = list_held(self);
    self->observer->record(self->observer, tallies, self->held->len);
}

static void on_intend(Follower *self, const Message *message)
{
    g_autofree Tally *tallies = list_held(self);
    g_autoptr(GError) refusal = NULL;
    Intent intent = {message_text(message, 1), message_text(message, 2), message_integer(message, 3), tallies,
                     self->held->len};
    self->intends =
        cancel_check(self->cancel, &refusal) && self->observer->intend(self->observer, &intent, &refusal);
    self->intends_last = intent.is_last;
    outcome_append(self->answers, "answer", refusal);
}

static void on_conclude(Follower *self, const Message *message)
{
    Fate fate = (Fate)CLAMP(message_integer(message, 1), FATE_UNKNOWN, FATE_ABORTED);
    self->observer->conclude(self->observer, fate);
    self->intends = false;
    self->is_finished = self->intends_last && fate == FATE_COMMITTED;
}

static void on_deal(Follower *self, G_GNUC_UNUSED const Message *message)
{
    g_strfreev(self->shares);
    self->shares = g_new0(char *, self->held->len + 1);
    for (guint i = 0; i < self->held->len; i++)
        self->shares[i] = g_strdup(text_of(self->held->pdata[i], 1));
}

static void on_done(Follower *self, const Message *message)
{
    Tally told = tally_of(message);
    self->done = tally_add((Tally){0}, &told);
    self->done.state = "committed";
    self->is_finished = true;
}

static void on_end(Follower *self, const Message *message)
{
    self->ended = true;
    g_clear_error(&self->failure);
    self->failure = outcome_of(message);
}

static const struct {
    const char *verb;
    void (*act)(Follower *self, const Message *message);
} ACTIONS[] = {
    {GREETING, on_greeting}, {"rows", on_rows},     {"log", on_log},       {"left_out", on_left_out},
    {"reject", on_reject},   {"record", on_record}, {"intend", on_intend}, {"conclude", on_conclude},
    {"deal", on_deal},       {"done", on_done},     {"end", on_end}};

void follower_catch_up(Follower *follower)
{
    size_t taken = 0;
    for (Message *message; (message = message_take(&follower->unread, &taken));) {
        /* A shell's start-up files may print anything before the greeting. */
        bool understood = follower->version == PROTOCOL_VERSION || message_is(message, GREETING);
        if (understood && (message_is(message, "tally") || message_is(message, "share"))) {
            g_ptr_array_add(follower->held, message);
            continue;
        }
        for (size_t i = 0; understood && i < G_N_ELEMENTS(ACTIONS); i++)
            if (message_is(message, ACTIONS[i].verb))
                ACTIONS[i].act(follower, message);
        g_ptr_array_set_size(follower->held, 0);
        message_free(message);
    }
}
