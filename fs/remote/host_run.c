/* One `spoolfs run --serve` on another host, from its start to its end. */
#include "remote/protocol.h"
#include "spoolfs/host.h"

enum { SHELL_CANNOT_RUN = 126, SHELL_CANNOT_FIND = 127 };

/* Shares that the server has handed back. They are dealt on a thread, since the server must hear from us
 * meanwhile. */
typedef struct {
    Dealer *dealer;
    Cancel cancel;
    char **shares; /* NULL when there is no round */
    Tally *done;
    GError *error;
    pthread_t thread;
    atomic_bool over;
} Round;

typedef struct {
    Host *host;
    RemoteProgram *program;
    Follower follower;
    Round round;
    gint64 heard, spoke, cancelled;
} Session;

static void *deal_round(void *argument)
{
    Round *round = argument;
    round->dealer->deal(round->dealer, round->shares, round->done, &round->cancel, &round->error);
    round->over = true;
    return NULL;
}

static void end_round(Round *round, GString *answers)
{
    pthread_join(round->thread, NULL);
    for (size_t i = 0; round->shares[i]; i++)
        if (round->done[i].state)
            tally_append(answers, "dealt", i, &round->done[i]);
    outcome_append(answers, "answer", round->error);
    g_clear_pointer(&round->shares, g_strfreev);
    g_clear_pointer(&round->done, g_free);
    g_clear_error(&round->error);
}

static void tend_round(Round *round, Follower *follower)
{
    if (round->shares && round->over)
        end_round(round, follower->answers);
    if (round->shares || !follower->shares || !round->dealer)
        return;
    round->shares = g_steal_pointer(&follower->shares);
    round->done = g_new0(Tally, g_strv_length(round->shares) + 1);
    round->over = false;
    round->thread = thread_start(deal_round, round);
}

/* A write fails when the program has ended, and what it said first explains more. So only reading fails. */
static void speak(Session *session)
{
    GString *answers = session->follower.answers;
    if (!session->cancelled && cancel_requested(session->follower.cancel)) {
        session->cancelled = g_get_monotonic_time();
        message_append(answers, "cancel", "");
    }
    if (!answers->len && milliseconds_since(session->spoke) < BEAT_MS)
        return;
    g_string_append_c(answers, '\n');
    remote_program_write(session->program, answers->str, answers->len, NULL);
    g_string_truncate(answers, 0);
    session->spoke = g_get_monotonic_time();
}

static bool explain_exit(Session *session, GError **error)
{
    const char *complaint;
    int status = remote_program_status(session->program, &complaint);
    const char *name = session->host->name;
    if (session->follower.version)
        return fail(error, EIO, "spoolfs died%s%s", *complaint ? ": " : "", complaint);
    if (status == SHELL_CANNOT_RUN || status == SHELL_CANNOT_FIND)
        return fail(
            error, ENOENT,
            "spoolfs is missing or cannot run (%s); install it, or give its path as spoolfs in [host %s]",
            complaint, name);
    if (status == 1 && g_str_has_prefix(complaint, "spoolfs: "))
        return fail(error, EIO, "%s", complaint + strlen("spoolfs: "));
    return fail(error, EPROTO,
                "the program did not answer as spoolfs " SPOOLFS_VERSION
                " does (status %d%s%s); install that version, and check "
                "spoolfs in [host %s] and that the user has a shell",
                status, *complaint ? ": " : "", complaint, name);
}

static bool follow(Session *session, GError **error)
{
    Follower *follower = &session->follower;
    session->heard = g_get_monotonic_time();
    for (bool exited = false; !follower->ended;) {
        size_t before = follower->unread.length;
        if (exited)
            return explain_exit(session, error);
        /* The server needs its time after a round, to close the deal. */
        if (session->cancelled && session->round.shares)
            session->cancelled = g_get_monotonic_time();
        tend_round(&session->round, follower);
        speak(session);
        if (!remote_program_read(session->program, &follower->unread, &exited, error))
            return false;
        session->heard = follower->unread.length > before ? g_get_monotonic_time() : session->heard;
        follower_catch_up(follower);
        if (follower->version && follower->version != PROTOCOL_VERSION)
            return fail(error, EPROTO,
                        "its spoolfs does not match this one, " SPOOLFS_VERSION
                        "; install one version on both");
        if (milliseconds_since(session->heard) > SILENCE_MS)
            return fail(error, ETIMEDOUT, "spoolfs stopped answering");
        /* It rolls back when the connection closes, too. */
        if (session->cancelled && !session->round.shares && milliseconds_since(session->cancelled) > GRACE_MS)
            return cancel_check(follower->cancel, error);
    }
    return true;
}

/* The end was never heard, so the run stands where its last intent left it. */
static void judge_loss(Follower *follower, GError **failure)
{
    if (follower->is_finished) {
        g_clear_error(failure);
    } else if (follower->intends) {
        follower->observer->conclude(follower->observer, FATE_UNKNOWN);
        error_adopt(failure, ERROR_OUTCOME_UNKNOWN);
        error_append(failure, " during a commit, so the outcome is unknown; check it with compare=yes");
    } else if (follower->version == PROTOCOL_VERSION) {
        error_append(failure, "; what had not been committed is rolled back");
    }
}

/* Quotes keep a shell from reading a tilde, but a session starts in the home folder anyway. */
static char *program_on(const Host *host)
{
    const char *path = host->spoolfs ? host->spoolfs : "spoolfs";
    return g_str_has_prefix(path, "~/") ? g_strconcat(".", path + 1, NULL) : g_strdup(path);
}

bool host_run(const char *name, const BriefPlan *plan, Observer *observer, Dealer *dealer, Tally *done,
              Cancel *cancel, GError **error)
{
    g_autoptr(Host) host = host_resolve(plan->around->hosts, name, error);
    if (!host)
        return false;
    g_autofree char *program = program_on(host);
    const char *const words[] = {program, "run", "--serve", NULL};
    g_autofree char *brief = brief_write(plan);
    GError *failure = NULL;
    Session session = {host,
                       remote_program_start(host, words, cancel, &failure),
                       follower_new(observer, cancel),
                       {dealer, {.parent = cancel}}};
    g_string_append(session.follower.answers, brief);
    if (session.program && follow(&session, &failure))
        failure = g_steal_pointer(&session.follower.failure);
    else
        judge_loss(&session.follower, &failure);
    remote_program_free(session.program);
    cancel_request(&session.round.cancel, "the host that planned the job was lost");
    if (session.round.shares)
        end_round(&session.round, session.follower.answers);
    if (done)
        *done = session.follower.done;
    follower_clear(&session.follower);
    if (failure)
        g_propagate_prefixed_error(error, failure, "on %s: ", host->name);
    return !failure;
}
