/* What a transfer tells its observer. */
#include "transfer/plan.h"

void transfer_log(const Transfer *transfer, const char *subject, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    transfer->observer->log(transfer->observer, subject, text);
}

void transfer_leave_out(const Transfer *transfer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    transfer->observer->leave_out(transfer->observer, text);
}

void worker_report(Worker *worker, const char *subject)
{
    for (guint i = 0; i < worker->notes->len; i++) {
        g_autoptr(GString) note = g_string_new(worker->notes->pdata[i]);
        if (g_string_replace(note, NOTE_LEFT_OUT, ": ", 1))
            transfer_leave_out(worker->transfer, "%s", note->str);
        else
            transfer_log(worker->transfer, subject, "%s", note->str);
    }
    g_ptr_array_set_size(worker->notes, 0);
}

Tally tally_add(Tally sum, const Tally *added)
{
    sum.state = added->state;
    sum.read += added->read;
    sum.loaded += added->loaded;
    sum.rejected += added->rejected;
    sum.has_checksum = added->has_checksum;
    sum.checksum = added->checksum;
    sum.has_changes = added->has_changes;
    sum.changes = added->changes;
    return sum;
}

void unit_settle(const Transfer *transfer, Unit *unit, const char *state, char *detail)
{
    g_free(unit->detail);
    unit->tally.detail = unit->detail = detail;
    unit->tally.state = state;
    transfer->observer->record(transfer->observer, &unit->tally, 1);
    transfer_log(transfer, unit->label, "%s%s%s", state, detail ? ": " : "", detail ? detail : "");
}

void unit_log_load(const Transfer *transfer, const Unit *unit)
{
    const Tally *tally = &unit->tally;
    g_autofree char *changes = tally->has_changes ? changes_describe(&tally->changes) : NULL;
    transfer_log(transfer, unit->label, "loaded %" G_GUINT64_FORMAT " rows (%s)%s%s", tally->loaded,
                 tally->mode, changes ? ": " : "", changes ? changes : "");
}

static bool count_rows(RowStep *step, Batch *batch, G_GNUC_UNUSED GError **error)
{
    ((Counter *)step)->observer->rows += batch->rows;
    return true;
}

Counter counter_for(Observer *observer)
{
    return (Counter){{count_rows}, observer};
}

static void add_reject(RejectSink *sink, const Reject *reject)
{
    const UnitRejects *self = (UnitRejects *)sink;
    self->observer->reject(self->observer, self->subject, reject);
}

UnitRejects unit_rejects(const Transfer *transfer, const Unit *unit)
{
    return (UnitRejects){{add_reject}, transfer->observer, unit->origin};
}
