#include "mount/programs.h"

#include <glib.h>
#include <string.h>

#include "mount/proc_files.h"

typedef struct {
    const char *name;
    bool packaged_only; /* a program of that name from elsewhere may have other habits */
    ProgramHabits habits;
} Program;

static const Program PROGRAMS[] = {
    {"cp", true, PROGRAM_READS_TO_END | PROGRAM_COPIES_WHOLE | PROGRAM_REPORTS_CLOSE},
    {"cat", true, PROGRAM_READS_TO_END | PROGRAM_REPORTS_CLOSE},
    {"grep", true, PROGRAM_READS_TO_END},
    {"head", true, PROGRAM_TAKES_SHORT_READS},
    {"sed", false, PROGRAM_STREAMS},
    {"awk", false, PROGRAM_STREAMS},
    {"gawk", false, PROGRAM_STREAMS},
    {"mawk", false, PROGRAM_STREAMS},
    {"cut", false, PROGRAM_STREAMS},
    {"jq", false, PROGRAM_STREAMS},
    {"dd", true, PROGRAM_CATCHES_ONE_INTERRUPT},
    {"diff", true, PROGRAM_COMPARES_SIZES},
    {"zip", false, PROGRAM_IGNORES_READ_ERRORS},
    {"git", false, PROGRAM_TRUSTS_STAT},
    {"cpio", false, PROGRAM_TRUSTS_STAT},
    {"bsdtar", false, PROGRAM_TRUSTS_STAT},
    {"bsdcpio", false, PROGRAM_TRUSTS_STAT},
    {"busybox tar", false, PROGRAM_TRUSTS_STAT},
    {"busybox cpio", false, PROGRAM_TRUSTS_STAT},
    {"python", false, PROGRAM_MAY_TRUST_STAT},
    {"rsync", false, PROGRAM_SETS_LENGTH | PROGRAM_DEAFENS_TO_QUIT | PROGRAM_STAGES},
    {"scp", false, PROGRAM_SETS_LENGTH},
    {"sftp-server", false, PROGRAM_CLOSES_WHEN_DONE},
    {"sshd", false, PROGRAM_CLOSES_WHEN_DONE},
    {"sshd-session", false, PROGRAM_CLOSES_WHEN_DONE},
    {"nginx", false, PROGRAM_SERVES_MANY},
    {"vim", false, PROGRAM_EDITS},
    {"vi", false, PROGRAM_EDITS},
    {"busybox vi", false, PROGRAM_EDITS},
    {"ex", false, PROGRAM_EDITS},
    {"nvim", false, PROGRAM_EDITS},
    {"editor", false, PROGRAM_EDITS},
    {"nano", false, PROGRAM_EDITS},
    {"emacs", false, PROGRAM_EDITS},
};

static bool is_packaged(const char *executable, const char *name)
{
    const char *rest = executable + (g_str_has_prefix(executable, "/usr") ? strlen("/usr") : 0);
    return g_str_has_prefix(rest, "/bin/") && strcmp(rest + strlen("/bin/"), name) == 0;
}

/* It is run through a link that has the applet's name, or with that name as its first argument. */
static char *name_applet(pid_t process, const char *name)
{
    char arguments[PROC_TEXT_ROOM] = "";
    if (strcmp(name, "busybox") == 0 && proc_read(process, "cmdline", arguments))
        name = arguments + MIN(strlen(arguments) + 1, sizeof arguments - 1);
    return g_strconcat("busybox ", name, NULL);
}

static char *name_program(pid_t process, const char *name, const char *executable)
{
    const char *slash = strrchr(executable, '/');
    const char *file = slash ? slash + 1 : name;
    if (strcmp(file, "busybox") == 0)
        return name_applet(process, name);
    /* A script runs under its own name. */
    if (g_str_has_prefix(file, "python"))
        return g_strdup("python");
    /* Debian's vim runs as vim.basic, vim.tiny and so on. */
    return g_strndup(name, strcspn(name, "."));
}

ProgramHabits program_habits(pid_t process, const char *name)
{
    char executable[PROC_TEXT_ROOM];
    proc_read_link(process, "exe", executable);
    g_autofree char *known = name_program(process, name, executable);
    for (const Program *program = PROGRAMS; program < PROGRAMS + G_N_ELEMENTS(PROGRAMS); program++)
        if (strcmp(program->name, known) == 0)
            return !program->packaged_only || is_packaged(executable, name) ? program->habits : 0;
    return 0;
}
