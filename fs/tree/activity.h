/* What has happened in a mount: the log, the last error, and the rows that loads set aside. */
#pragma once

#include "copy/pump.h"
#include "copy/spool.h"

typedef enum { RECORD_LOG, RECORD_REJECTS, RECORD_KINDS } RecordKind;

typedef struct {
    SpoolFolder folder; /* apart from the spools, so that a full one can still be reported */
    bool echoes;        /* to standard error */

    pthread_mutex_t lock; /* guards the rest */
    Spool *records[RECORD_KINDS];
    char *last_error;
} Activity;

Activity *activity_new(const char *folder, GError **error);
void activity_free(Activity *activity);

/* Adds a line about a path. */
void activity_log(Activity *activity, const char *subject, const char *format, ...) G_GNUC_PRINTF(3, 4);
void activity_log_notes(Activity *activity, const char *subject, const Notes *notes);

/* Logs a failure and makes it the last error. */
void activity_fail(Activity *activity, const char *subject, const GError *error);
/* For a failure that is logged elsewhere, or is too common to be. */
void activity_set_last_error(Activity *activity, const char *subject, const GError *error);
char *activity_last_error(Activity *activity);

/* "subject: text" as one line, with control characters escaped, so that no value can forge a line or steer a
 * terminal. */
char *activity_line(const char *subject, const char *text);

/* The time, as the lines of a log begin. */
char *activity_stamp(void);
char *activity_reject_line(const char *subject, const Reject *reject);

typedef struct {
    RejectSink sink;
    Activity *activity;
    const char *subject;
} ActivityRejects;

ActivityRejects activity_rejects(Activity *activity, const char *subject);
