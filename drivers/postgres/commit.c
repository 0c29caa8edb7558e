/* Once COMMIT is sent only the server knows the outcome, so neither a cancel nor a lost connection may be
 * reported as a failure until the server has been asked. */
#include "postgres.h"

enum { GRACE_MS = 1500, INQUIRY_MS = 10000, RETRY_MS = 100 };

char *pg_name_transaction(Connection *db, GError **error)
{
    g_autoptr(PGresult) result = pg_ask(pg_of(db), error, "SELECT txid_current()");
    return result ? pg_text(result, 0, 0) : NULL;
}

Fate pg_learn_fate(Connection *db, const char *transaction)
{
    /* This is pg_xact_status, under the name that older servers know too. */
    g_autoptr(PGresult) result = pg_query(pg_of(db), "SELECT txid_status($1)", PARAMETERS(transaction), NULL);
    const char *status = result ? PQgetvalue(result, 0, 0) : "";
    if (g_str_equal(status, "committed"))
        return FATE_COMMITTED;
    return g_str_equal(status, "aborted") ? FATE_ABORTED : FATE_UNKNOWN;
}

static Fate ask_anew(const char *location, const char *transaction, Cancel *cancel)
{
    Connection *db = pg_connect(location, CONNECT_READ_ONLY, cancel, NULL);
    if (!db)
        return FATE_UNKNOWN;
    Fate fate = pg_learn_fate(db, transaction);
    pg_disconnect(db);
    return fate;
}

static bool settle(Postgres *pg, const char *transaction, GError **error)
{
    Deadline grace;
    Deadline limit;
    pg_deadline_init(&grace, pg->base.cancel, pg->base.cancel ? GRACE_MS : INQUIRY_MS);
    pg_deadline_init(&limit, NULL, INQUIRY_MS);
    limit.cancel.parent = &grace.cancel;
    while (!cancel_requested(&limit.cancel)) {
        Fate fate = ask_anew(pg->location, transaction, &limit.cancel);
        if (fate == FATE_COMMITTED)
            return true;
        if (fate == FATE_ABORTED)
            return cancel_check(pg->base.cancel, error) &&
                   fail(error, EIO,
                        "lost the connection to the server during COMMIT; nothing was changed, so try again");
        g_usleep(RETRY_MS * G_TIME_SPAN_MILLISECOND);
    }
    return fail(error, ERROR_OUTCOME_UNKNOWN,
                "lost contact with the server during COMMIT, so the outcome is unknown; before trying again, "
                "run SELECT pg_xact_status('%s')",
                transaction);
}

bool pg_commit(Connection *db, GError **error)
{
    Postgres *pg = pg_of(db);
    if (!pg_restore_references(db, error))
        return false;
    g_autoptr(PGresult) transaction = pg_ask(pg, error, "SELECT txid_current_if_assigned()");
    if (!transaction || !cancel_check(db->cancel, error))
        return false;

    Cancel *cancel = db->cancel;
    Deadline grace;
    pg_deadline_init(&grace, cancel, GRACE_MS);
    db->cancel = cancel ? &grace.cancel : NULL;
    g_autoptr(GError) cause = NULL;
    bool committed = pg_script(pg, "COMMIT", &cause);
    db->cancel = cancel;
    if (committed)
        return true;
    if (pg->broken && !PQgetisnull(transaction, 0, 0))
        return settle(pg, PQgetvalue(transaction, 0, 0), error);
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}
