/* What the request handlers share.
 *
 * Every request has a thread of its own for as long as it takes, so one that waits holds up no other.
 * Whatever waits does so on the request's Cancel. */
#pragma once

#include <fuse_lowlevel.h>

#include "mount/descriptors.h"
#include "mount/draft.h"
#include "mount/ledger.h"
#include "mount/reader.h"
#include "tree/tree.h"

/* What the kernel is told of a size that nobody has asked for, so that it stops no read before the true end.
 */
#define HUGE_SIZE (INT64_C(1) << 42)

typedef struct Upload Upload;
typedef struct Housekeeper Housekeeper;

/* A file under a name that means nothing, kept until it is renamed onto one that does. */
typedef struct {
    Spool *spool; /* NULL once it has neither a name nor a handle */
    Ranges *written;
    mode_t mode;
    uid_t owner;
    struct timespec modified; /* as it shows */
    time_t changed;           /* in truth */
    bool spoiled;             /* a write to it failed */
    bool delivered;
    bool unnamed;
    bool logged; /* as left alone */
} Scratch;

/* A folder or a scratch file has one node. Any other file gets a new one at each lookup, which is all that
 * keeps two opens apart: fstat and sendfile come with no handle. */
typedef struct {
    Entry entry;
    ino_t inode;

    /* The mount's lock guards these. */
    char *path;          /* from "" for the root, with its option directories */
    uint64_t references; /* the kernel's lookups, and one for a scratch file's name */
    size_t handles;
    bool stands_in; /* it is a scratch file under a name that could be a table's */
    bool writing;   /* it is open for writing */
    pid_t writer;   /* that opened it so */
    bool pending;   /* its table does not exist yet, and is being written */
    time_t opened;  /* the time that a stored file shows while open */

    pthread_mutex_t lock; /* guards the rest; taken before the mount's */
    Scratch *scratch;     /* set once, before the node is known */
    Reader *reader;       /* while it is open for reading */
    Upload *upload;       /* while it is open for writing */
} Node;

typedef struct {
    Node *node;
    bool writes;
    _Atomic pid_t last_reader; /* the thread last entered in the ledger */
    pthread_mutex_t lock;      /* guards the listing */
    GArray *listed;            /* of a folder */
} Handle;

/* What is remembered of a thing for all its files. */
typedef struct {
    guint serial;
    time_t last_opened;
    GPtrArray *lockers; /* the Handles that hold its flock */
    bool locked_alone;
    GArray *records; /* its fcntl locks */
} Thing;

typedef struct {
    pid_t thread;
    ino_t inode;
} Lookup;

typedef struct {
    Tree *tree;
    Ledger *ledger;
    Exports *exports;
    Visits *visits;
    Housekeeper *housekeeper; /* while requests are served */
    struct fuse_session *session;
    dev_t device;
    uid_t owner;
    gid_t group;
    mode_t umask;
    bool quiet;
    bool checks_permissions;    /* the kernel does, and asks for attributes to do so */
    atomic_bool maps_direct_io; /* the kernel can map a file that bypasses its cache */
    time_t started;
    Node *root;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t unlocked;
    GHashTable *nodes;           /* a set of all */
    GHashTable *handles;         /* a set of all */
    GHashTable *folders;         /* Nodes by path */
    GHashTable *scratches;       /* Nodes by path */
    GHashTable *scratch_folders; /* a set of paths */
    GPtrArray *open_nodes;       /* other than those */
    GHashTable *things;          /* by identity */
    GArray *removals, *receipts;
    Lookup lookups[256]; /* the latest, in a ring */
    size_t lookup_count;
    guint next_serial;
} Mount;

typedef struct {
    Cancel cancel; /* fires when the caller is told to stop */
    fuse_req_t fuse;
    Mount *mount;
    Caller caller;
    pid_t thread;
    uid_t user;
} Request;

/* request.c */
void request_init(Request *request, fuse_req_t fuse);

/* Logs a failure, and tells the caller's terminal. */
void request_report(const Request *request, const char *path, const GError *error);
/* Makes it the last error, and no more. */
void request_note(const Request *request, const char *path, const GError *error);
void request_tell(const Request *request, const char *path, const char *text);

/* Reports, and replies with the errno. */
void request_fail(const Request *request, const char *path, const GError *error);
void request_reply_error(const Request *request, const GError *error);

/* nodes.c */
void nodes_init(Mount *mount);
void nodes_clear(Mount *mount);
ino_t inode_of(const char *path);
Node *node_of(Mount *mount, fuse_ino_t id);
fuse_ino_t node_id(const Mount *mount, const Node *node);
char *node_path(Mount *mount, const Node *node);
char *node_child_path(Mount *mount, fuse_ino_t parent, const char *name);

/* These count one reference. The first takes the entry's identity. */
Node *node_for_entry(Mount *mount, const char *path, Entry *entry);
Node *node_find_scratch(Mount *mount, const char *path);
void node_unref(Mount *mount, Node *node, uint64_t count);

/* With the mount's lock held. */
Thing *thing_of(Mount *mount, const Node *node);

Handle *handle_new(Mount *mount, Node *node);
void handle_free(Mount *mount, Handle *handle);

static inline Handle *handle_of(const struct fuse_file_info *file)
{
    return (Handle *)(uintptr_t)file->fh;
}

static inline const char *name_in(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* attributes.c */
void node_describe(const Request *request, Node *node, struct stat *about);
struct fuse_entry_param node_introduce(const Request *request, Node *node);
void on_getattr(fuse_req_t fuse, fuse_ino_t id, struct fuse_file_info *file);
void on_setattr(fuse_req_t fuse, fuse_ino_t id, struct stat *wanted, int which, struct fuse_file_info *file);
void on_access(fuse_req_t fuse, fuse_ino_t id, int mask);
void on_statfs(fuse_req_t fuse, fuse_ino_t id);

/* names.c */
void on_lookup(fuse_req_t fuse, fuse_ino_t parent, const char *name);
void on_forget(fuse_req_t fuse, fuse_ino_t id, uint64_t count);
void on_opendir(fuse_req_t fuse, fuse_ino_t id, struct fuse_file_info *file);
void on_readdir(fuse_req_t fuse, fuse_ino_t id, size_t size, off_t offset, struct fuse_file_info *file);
void on_mkdir(fuse_req_t fuse, fuse_ino_t parent, const char *name, mode_t mode);
void on_remove(fuse_req_t fuse, fuse_ino_t parent, const char *name);
void on_rename(fuse_req_t fuse, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
               const char *new_name, unsigned flags);
void on_symlink(fuse_req_t fuse, const char *target, fuse_ino_t parent, const char *name);
void on_link(fuse_req_t fuse, fuse_ino_t id, fuse_ino_t parent, const char *name);
void on_mknod(fuse_req_t fuse, fuse_ino_t parent, const char *name, mode_t mode, dev_t device);

/* removals.c: a table that a program has removed in order to write it anew is gone for that program alone. */
bool removal_begin(Request *request, const char *path);
bool removal_hides(const Request *request, const char *path);

/* For when the name is created again. False if it was not hidden from the caller. */
bool removal_settle(const Request *request, const char *path);

/* A program that believes the rows to be gone may not add to them, until the table has been loaded. */
bool removal_check_append(const Request *request, const char *path, GError **error);
void removals_end(Mount *mount, const char *identity);
bool removals_report(Mount *mount);
GArray *removals_new(void);

/* receipts.c */
GArray *receipts_new(void);
void receipt_add(Mount *mount, const Process *writer, const char *path, const Spool *spool);
bool receipts_expire(Mount *mount);
bool receipts_make_room(Mount *mount);

/* What the process has just written under this name, if it is to be shown that; or NULL. */
Content *receipt_open(Mount *mount, const Process *reader, const char *path, time_t *written);

/* stand_ins.c: the first two are for a name that is being opened for writing. */
bool stand_in_recognise(Request *request, const char *path);
bool stand_in_check_table(Request *request, const char *path, GError **error);
bool stand_in_check_write(Mount *mount, const Node *node, GError **error);
void stand_in_hear_lookup(const Request *request, const char *path);

/* files.c */
void on_open(fuse_req_t fuse, fuse_ino_t id, struct fuse_file_info *file);
void on_create(fuse_req_t fuse, fuse_ino_t parent, const char *name, mode_t mode,
               struct fuse_file_info *file);
void on_read(fuse_req_t fuse, fuse_ino_t id, size_t size, off_t offset, struct fuse_file_info *file);
void on_write(fuse_req_t fuse, fuse_ino_t id, const char *bytes, size_t size, off_t offset,
              struct fuse_file_info *file);
void on_copy_file_range(fuse_req_t fuse, fuse_ino_t from, off_t from_offset, struct fuse_file_info *from_file,
                        fuse_ino_t to, off_t to_offset, struct fuse_file_info *to_file, size_t length,
                        int flags);
void on_flush(fuse_req_t fuse, fuse_ino_t id, struct fuse_file_info *file);
void on_release(fuse_req_t fuse, fuse_ino_t id, struct fuse_file_info *file);

/* Replies to a request that needed a file's bytes and did not get them. */
void request_fail_reading(const Request *request, const Node *node, const GError *error);

/* control.c */
void on_ioctl(fuse_req_t fuse, fuse_ino_t id, unsigned command, void *argument, struct fuse_file_info *file,
              unsigned flags, const void *input, size_t input_size, size_t output_size);

/* Has the other mounts that a failed reader is writing to abort those uploads. */
void control_warn_other_mounts(const Mount *mount, pid_t reader);

/* locks.c */
void on_flock(fuse_req_t fuse, fuse_ino_t id, struct fuse_file_info *file, int operation);
void on_getlk(fuse_req_t fuse, fuse_ino_t id, struct fuse_file_info *file, struct flock *lock);
void on_setlk(fuse_req_t fuse, fuse_ino_t id, struct fuse_file_info *file, struct flock *lock, int waits);

/* Any close ends a process's fcntl locks on the file. */
void locks_release_owner(Mount *mount, const Node *node, uint64_t owner);

/* With the mount's lock held. */
void handle_unlock(Mount *mount, Handle *handle);
GArray *record_locks_new(void);

/* handshake.c */
bool handshake_watch(Mount *mount, GError **error);

/* housekeeping.c */
Housekeeper *housekeeper_start(Mount *mount);
void housekeeper_stop(Housekeeper *housekeeper);

/* For after a request that may have left something to expire. */
void housekeeper_wake(Housekeeper *housekeeper);

/* scratch.c */
Node *scratch_create(const Request *request, const char *path, mode_t mode, GError **error);
void scratch_free(Scratch *scratch);

/* These are called with the node's lock held. */
bool scratch_open(Node *node, int flags, GError **error);
void scratch_release(Node *node);
bool scratch_write(Node *node, uint64_t offset, bool appending, const char *bytes, size_t size,
                   GError **error);
bool scratch_truncate(Node *node, uint64_t length, GError **error);

void scratch_remove(const Request *request, Node *node, const char *path);

/* Gives it another name, or none. */
void scratch_move(Mount *mount, Node *node, const char *path);

/* Delivers it to a name that means something. */
bool scratch_deliver(Request *request, Node *node, const char *path, GError **error);

/* scratch_folders.c: what makes or removes one gives false if it did not. */
bool scratch_folder_exists(Mount *mount, const char *path);
bool scratch_folder_holds(Mount *mount, const char *path);
bool scratch_folder_make(Request *request, const char *path);
bool scratch_folder_remove(Mount *mount, const char *path);

/* Whether a file written under this name is a scratch file. */
bool scratch_classify(Request *request, const char *path, bool *is_scratch, GError **error);

/* Fails where a program that copies is given a visible name that would never load. */
bool scratch_check_name(const Request *request, const char *path, GError **error);

/* Adds the scratch files and folders that are in a folder. */
void scratch_list(Mount *mount, const char *folder, GArray *listed);

/* upload.c: each is called with the node's lock held, and reports its own failure. */
bool upload_open(Request *request, Node *node, int flags, bool is_new, GError **error);
bool upload_write(Request *request, Node *node, uint64_t offset, bool appending, const char *bytes,
                  size_t size, GError **error);
bool upload_truncate(Request *request, Node *node, uint64_t length, GError **error);
bool upload_take_copy(Request *request, Node *node, const char *origin);
bool upload_has_copy(const Upload *upload);
bool upload_close(Request *request, Node *node, GError **error);
void upload_release(Mount *mount, Node *node);

/* The bytes written so far, if the file has been truncated or written other than by appending. */
const Spool *upload_own_bytes(const Upload *upload);

/* A process that failed to read may go on to close a half-written file as if all were well. Takes the locks.
 */
void uploads_abort_for_reader(Mount *mount, pid_t reader, const char *unread);

/* Commits a whole file, with what the ledger knows of its writer. `origin` is for a copy without bytes. */
bool deliver(Request *request, const Process *writer, const char *path, Intake *intake, const Spool *spool,
             const char *origin, GError **error);
