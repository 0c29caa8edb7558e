/* What a run and a `spoolfs run --serve` say to each other, as messages.
 *
 * The run sends a brief, which ends with `go`. The server greets, and then reports all that a transfer tells
 * its observer. It commits only once the run has recorded the intent and sent `answer`, so the run's history
 * is as true as for a local job. Both speak several times a second, and a server that hears nothing gives up.
 *
 * A server that does a share waits for no answer, and sends `done` in place of tallies. */
#pragma once

#include "core/message.h"
#include "remote/remote.h"

#define GREETING "spoolfs-protocol"
enum { PROTOCOL_VERSION = 1, BEAT_MS = 200, SILENCE_MS = 30000, GRACE_MS = 10000 };

static inline int64_t milliseconds_since(gint64 moment)
{
    return (g_get_monotonic_time() - moment) / G_TIME_SPAN_MILLISECOND;
}

/* protocol.c */
/* `number` is the tally's position, or that of its share. */
void tally_append(GString *lines, const char *verb, size_t number, const Tally *tally);
/* Its texts are the message's. */
Tally tally_of(const Message *message);
/* The error is optional. */
void outcome_append(GString *lines, const char *verb, const GError *error);
GError *outcome_of(const Message *message);

/* brief.c */
typedef struct {
    const Surroundings *around;
    const Options *keys;
    const char *share; /* optional */
    size_t deal_width; /* if the server is to hand its shares back, how many run at once; or 0 */
    bool is_batch;     /* it runs on this machine's files and sources, and nobody writes to it */
} BriefPlan;

char *brief_write(const BriefPlan *plan);

typedef struct {
    Options *keys;
    char *share;
    char *job;
    int64_t run;
    size_t deal_width;
    bool is_batch;
    bool is_complete;
    char *working_folder; /* optional */
    char *query_folder;   /* a state folder that holds only the saved queries that came; or NULL */
    GPtrArray *made;      /* the files and folders in that */
} Brief;

bool brief_take(Brief *brief, const Message *message, const Surroundings *around, GPtrArray *sources,
                GError **error);
void brief_clear(Brief *brief);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Brief, brief_clear)

/* follower.c: tells an observer what a server reports. */
typedef struct {
    Observer *observer;
    Cancel *cancel;
    Buffer unread;
    GString *answers; /* to send back */
    GPtrArray *held;  /* of Message: tallies or shares, until the one that says what they are for */
    uint64_t rejects_heard, rejects_told; /* a share that runs again reports the same ones again */
    uint64_t rows;
    int64_t version; /* 0 until it has greeted */
    char **shares;   /* that it wants dealt; the caller takes them */
    bool intends, intends_last, is_finished;
    Tally done; /* by a share; its state is NULL until then */
    bool ended;
    GError *failure;
} Follower;

Follower follower_new(Observer *observer, Cancel *cancel);
void follower_clear(Follower *follower);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Follower, follower_clear)

/* Acts on the whole lines that are unread. */
void follower_catch_up(Follower *follower);

/* A dealer, and the job whose shares it hands out. */
typedef struct {
    Dealer dealer;
    const Surroundings *around;
    const Options *keys;
    Observer *observer;
} JobDealer;

/* host_run.c: the dealer is optional. So is `done`, which gets the tally of a share. */
bool host_run(const char *name, const BriefPlan *plan, Observer *observer, Dealer *dealer, Tally *done,
              Cancel *cancel, GError **error);

/* host_dealer.c and slurm.c */
JobDealer host_dealer_of(const Surroundings *around, const Options *keys, Observer *observer);
JobDealer slurm_dealer_of(const Surroundings *around, const Options *keys, Observer *observer);
