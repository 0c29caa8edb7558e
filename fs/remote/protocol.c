#include "remote/protocol.h"

enum {
    NUMBER = 1,
    FROM,
    TO,
    MODE,
    STATE,
    DETAIL,
    READ,
    LOADED,
    REJECTED,
    HAS_CHECKSUM,
    CHECKSUM,
    HAS_CHANGES,
    INSERTED,
    UPDATED,
    DELETED
};

void tally_append(GString *lines, const char *verb, size_t number, const Tally *tally)
{
    message_append(lines, verb, "itttttiiiiiiiii", (int64_t)number, tally->from, tally->to, tally->mode,
                   tally->state, tally->detail, (int64_t)tally->read, (int64_t)tally->loaded,
                   (int64_t)tally->rejected, (int64_t)tally->has_checksum, (int64_t)tally->checksum,
                   (int64_t)tally->has_changes, (int64_t)tally->changes.inserted,
                   (int64_t)tally->changes.updated, (int64_t)tally->changes.deleted);
}

Tally tally_of(const Message *message)
{
    return (Tally){(size_t)message_integer(message, NUMBER),
                   message_text(message, FROM),
                   message_text(message, TO),
                   message_text(message, MODE),
                   message_text(message, STATE),
                   message_text(message, DETAIL),
                   (uint64_t)message_integer(message, READ),
                   (uint64_t)message_integer(message, LOADED),
                   (uint64_t)message_integer(message, REJECTED),
                   message_integer(message, HAS_CHECKSUM),
                   (uint64_t)message_integer(message, CHECKSUM),
                   message_integer(message, HAS_CHANGES),
                   {(uint64_t)message_integer(message, INSERTED), (uint64_t)message_integer(message, UPDATED),
                    (uint64_t)message_integer(message, DELETED)}};
}

void outcome_append(GString *lines, const char *verb, const GError *error)
{
    message_append(lines, verb, "it", (int64_t)(error ? error_code(error) : 0),
                   error ? error->message : NULL);
}

GError *outcome_of(const Message *message)
{
    const char *text = message_text(message, 2);
    return text ? g_error_new_literal(SPOOLFS_ERROR, (int)message_integer(message, 1), text) : NULL;
}
