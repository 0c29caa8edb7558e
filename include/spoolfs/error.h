/* Errors are GErrors whose code is the errno that a file operation should return, and whose message names
 * the cause and the remedy. Callers add context in front, with g_prefix_error. */
#pragma once

#include <errno.h>
#include <glib.h>
#include <stdbool.h>

#define SPOOLFS_ERROR (spoolfs_error_quark())
GQuark spoolfs_error_quark(void);

enum {
    ERROR_DATA = EINVAL,           /* the input is at fault: a value, a row, a name or an option */
    ERROR_CANCELLED = EINTR,       /* somebody asked for the work to stop */
    ERROR_OUTCOME_UNKNOWN = ECOMM, /* contact was lost during COMMIT */
};

void error_set(GError **error, int code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Sets the error and is false, for `return fail(...)`. A macro, so that analysers see the result. */
#define fail(error, code, ...) (error_set(error, code, __VA_ARGS__), false)
#define fail_null(error, code, ...) (error_set(error, code, __VA_ARGS__), NULL)

/* Fails with the current errno, whose text follows the message. */
void error_set_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
#define fail_errno(error, ...) (error_set_errno(error, __VA_ARGS__), false)

int error_code(const GError *error);

/* Gives an error from GLib a code of ours. */
void error_adopt(GError **error, int code);

/* Adds to the end of the message, usually a remedy. */
void error_append(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The start of a user's value, in quotes, made safe to show. */
char *error_excerpt(const char *bytes, size_t length);

/* Things that the user should know although the work succeeded: an array of strings, or NULL. */
typedef GPtrArray Notes;
Notes *notes_new(void);
void notes_add(Notes *notes, const char *format, ...) G_GNUC_PRINTF(2, 3);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Notes, g_ptr_array_unref)
