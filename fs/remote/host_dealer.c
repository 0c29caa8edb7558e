/* Deals shares among hosts. Each host has a few hands, and a hand that is free takes the next share. */
#include "remote/protocol.h"

enum { USUAL_HANDS = 2, MOST_HANDS = 32 };

typedef struct {
    const JobDealer *job;
    char **shares;
    size_t count;
    Tally *done;
    atomic_size_t next;
    Cancel cancel; /* also fires at the first failure */
    _Atomic(GError *) error;
} Game;

typedef struct {
    Game *game;
    const char *host;
    size_t share; /* its first, so that every host gets work */
    pthread_t thread;
} Hand;

static void *play(void *argument)
{
    const Hand *hand = argument;
    Game *game = hand->game;
    const JobDealer *job = game->job;
    GError *error = NULL, *none = NULL;
    for (size_t i = hand->share; i < game->count && cancel_check(&game->cancel, &error); i = game->next++) {
        g_autofree char *label = share_label(game->shares[i]);
        g_autofree char *news = g_strconcat("dealt to ", hand->host, NULL);
        job->observer->log(job->observer, label, news);
        if (!host_run(hand->host, &(BriefPlan){job->around, job->keys, game->shares[i]}, job->observer, NULL,
                      &game->done[i], &game->cancel, &error))
            break;
    }
    if (!error)
        return NULL;
    if (!atomic_compare_exchange_strong(&game->error, &none, error))
        g_error_free(error);
    cancel_request(&game->cancel, "another part of the job failed");
    return NULL;
}

static bool deal(Dealer *dealer, char **shares, Tally *done, Cancel *cancel, GError **error)
{
    const JobDealer *job = (JobDealer *)dealer;
    size_t count = MIN(dealer->width, g_strv_length(shares));
    Game game = {job, shares, g_strv_length(shares), done, count, {.parent = cancel}};
    g_autofree Hand *hands = g_new(Hand, count + 1);
    for (size_t i = 0; i < count; i++) {
        hands[i] = (Hand){&game, job->keys->host[i % g_strv_length(job->keys->host)], i};
        hands[i].thread = thread_start(play, &hands[i]);
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(hands[i].thread, NULL);
    if (game.error)
        g_propagate_error(error, game.error);
    return !game.error;
}

JobDealer host_dealer_of(const Surroundings *around, const Options *keys, Observer *observer)
{
    size_t hands = keys->workers == NO_COUNT ? USUAL_HANDS : (size_t)MIN(keys->workers, MOST_HANDS);
    return (JobDealer){{deal, hands * g_strv_length(keys->host)}, around, keys, observer};
}
