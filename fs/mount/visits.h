/* Which version of a file each program gets. A visit is all that one process does with one file: a program
 * may ask the size by name, and then open the file once, or once for each range, from other threads and from
 * its children. It must get one version for all that, or an error; and yet it must see a change that it
 * makes. */
#pragma once

#include "mount/exports.h"
#include "mount/process.h"

typedef struct Visits Visits;

/* One open file within a visit. */
typedef struct Pass Pass;

typedef struct {
    Process process;
    pid_t thread;
    const char *path;
    const Entry *entry;
    const Caller *caller;
} Visitor;

/* A size that was asked by name holds for `keep`, in microseconds. */
Visits *visits_new(Exports *exports, gint64 keep);
void visits_free(Visits *visits);

/* To be called each second, for as long as it says so. */
bool visits_expire(Visits *visits);

/* A stat by name. */
bool visits_measure(Visits *visits, const Visitor *visitor, Version *version, GError **error);

/* The same for a program that needs no visit, and is only spared a second export. */
bool visits_measure_alone(Visits *visits, const Visitor *visitor, Version *version, GError **error);

/* Gives a use of the export that the visitor is to read. */
SharedExport *visits_open(Visits *visits, const Visitor *visitor, Pass **pass, GError **error);

/* Whether an ancestor of the visitor has been told a size, and has yet to get the bytes. */
bool visits_await_child(Visits *visits, const Visitor *visitor);

/* To most programs, a file whose stat fails does not exist, and they would write it anew in place of
 * appending. */
bool visits_check_replace(Visits *visits, const Process *writer, const char *path, GError **error);

/* For after a write through the mount: the writer, and whoever started it, must see what it did. The identity
 * is NULL for a command, which may change anything. */
void visits_hear_write(Visits *visits, const Process *writer, const char *identity);

/* Fails with ESTALE where the bytes would not fit those that the visitor has had, or the size that it has. */
ssize_t pass_read(Pass *pass, uint64_t offset, char *to, size_t length, Cancel *cancel, GError **error);

/* Likewise, for each close of the file. */
bool pass_close(Pass *pass, GError **error);

/* Comes before the export is left. Accepts NULL. */
void pass_free(Pass *pass);
