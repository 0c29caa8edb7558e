/* What a run has committed. Tallies are written as pending before a commit and adopted after it, so that a
 * crash between the two leaves enough to settle it. */
#include "jobs/history.h"

static bool insert(StateFile *file, int64_t id, bool pending, const Tally *tallies, size_t count,
                   GError **error)
{
    for (const Tally *tally = tallies; tally < tallies + count; tally++) {
        g_autofree char *checksum =
            tally->has_checksum ? g_strdup_printf("%016" G_GINT64_MODIFIER "x", tally->checksum) : NULL;
        const Changes *changes = &tally->changes;
        if (!state_run(file, error,
                       "REPLACE INTO tallies VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, iif(?13, ?14, "
                       "NULL), iif(?13, ?15, NULL), iif(?13, ?16, NULL))",
                       "iiitttttiiitiiii", id, (int64_t)pending, (int64_t)tally->position, tally->from,
                       tally->to, tally->mode, tally->state, tally->detail, (int64_t)tally->read,
                       (int64_t)tally->loaded, (int64_t)tally->rejected, checksum,
                       (int64_t)tally->has_changes, (int64_t)changes->inserted, (int64_t)changes->updated,
                       (int64_t)changes->deleted))
            return false;
    }
    return true;
}

void tallies_record(History *history, int64_t id, const Tally *tallies, size_t count)
{
    StateFile *file = &history->file;
    HOLD(&file->lock);
    if (state_begin(file, false, NULL))
        state_end(file, insert(file, id, false, tallies, count, NULL), NULL);
}

bool tallies_intend(History *history, int64_t id, const Intent *intent, GError **error)
{
    StateFile *file = &history->file;
    HOLD(&file->lock);
    return state_begin(file, true, error) &&
           state_end(file,
                     insert(file, id, true, intent->tallies, intent->count, error) &&
                         state_run(file, error,
                                   "UPDATE runs SET pending = 1, last_commit = ?, pending_identity = ?, "
                                   "pending_transaction = ? WHERE id = ?",
                                   "itti", (int64_t)intent->is_last, intent->identity, intent->transaction,
                                   id),
                     error);
}

void tallies_conclude(History *history, int64_t id, Fate fate)
{
    static const char *const ADOPT[] = {
        [FATE_UNKNOWN] = "UPDATE tallies SET state = 'unknown' WHERE run = ?1 AND NOT pending AND position IN"
                         " (SELECT position FROM tallies WHERE run = ?1 AND pending)",
        [FATE_COMMITTED] = "UPDATE OR REPLACE tallies SET pending = 0 WHERE run = ? AND pending",
        [FATE_ABORTED] = "UPDATE tallies SET state = iif(loaded, 'partial', 'pending') WHERE run = ? AND "
                         "state = 'unknown'"};
    StateFile *file = &history->file;
    HOLD(&file->lock);
    if (state_begin(file, false, NULL))
        state_end(
            file,
            state_run(file, NULL, ADOPT[fate], "i", id) &&
                (fate != FATE_ABORTED ||
                 state_run(file, NULL, "DELETE FROM tallies WHERE run = ? AND pending", "i", id)) &&
                state_run(file, NULL,
                          "UPDATE runs SET pending = ?1, last_commit = last_commit AND ?2 WHERE id = ?3",
                          "iii", (int64_t)(fate == FATE_UNKNOWN), (int64_t)(fate != FATE_ABORTED), id),
            NULL);
}
