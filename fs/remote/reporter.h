/* The server's observer and dealer. They write messages to standard output, and some wait for an answer. */
#pragma once

#include "remote/protocol.h"

typedef struct {
    Observer observer;
    Dealer dealer;
    Cancel cancel;
    bool is_share;
    GString *done; /* of a share: what to say if its commit succeeds */

    pthread_mutex_t writing;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t answered;
    bool is_cut_off; /* no answer will come */
    bool has_answer;
    GError *answer;
    Tally *dealt; /* while shares are out */
    size_t dealt_count;
} Reporter;

void reporter_init(Reporter *reporter, Cancel *parent);
void reporter_clear(Reporter *reporter);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reporter, reporter_clear)

/* Takes the lines. */
void reporter_say(Reporter *reporter, GString *lines);
/* Tells the rows so far, unless another thread is writing. */
void reporter_beat(Reporter *reporter);
void reporter_hear(Reporter *reporter, const Message *message);
void reporter_cut_off(Reporter *reporter);
