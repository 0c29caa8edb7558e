#include "mount/programs.h"

#include <glib.h>
#include <string.h>

#include "mount/proc_files.h"

/* A wrong guess at these would cut a file, so they count only for the system's own copy of a program. */
#define SHORTCUTS                                                                                            \
    (PROGRAM_LISTS | PROGRAM_STREAMS | PROGRAM_READS_TO_END | PROGRAM_TAKES_SHORT_READS |                    \
     PROGRAM_OPENS_ONCE | PROGRAM_COPIES_WHOLE | PROGRAM_REPORTS_CLOSE | PROGRAM_CATCHES_ONE_INTERRUPT)

#define STREAMS (PROGRAM_LISTS | PROGRAM_STREAMS | PROGRAM_OPENS_ONCE)

typedef struct {
    const char *names; /* each between spaces */
    ProgramHabits habits;
} Programs;

static const Programs PROGRAMS[] = {
    {" ls dir vdir find du tree ncdu exa eza lsd fd fdfind updatedb busybox-ls busybox-find busybox-du "
     "sh bash dash zsh fish ksh ksh93 mksh tcsh busybox-sh busybox-ash "
     "nautilus dolphin thunar nemo caja pcmanfm mc "
     "rm rmdir mkdir ln touch chmod chown chgrp test [ realpath readlink flock ",
     PROGRAM_LISTS},
    {" cp ", STREAMS | PROGRAM_READS_TO_END | PROGRAM_COPIES | PROGRAM_COPIES_WHOLE | PROGRAM_REPORTS_CLOSE |
                 PROGRAM_UPDATES_AS_CP},
    {" busybox-cp ", PROGRAM_COPIES | PROGRAM_UPDATES_AS_CP},
    {" mv ", PROGRAM_LISTS | PROGRAM_COPIES | PROGRAM_UNLINKS_FIRST | PROGRAM_MOVES | PROGRAM_UPDATES_AS_CP},
    {" install ", PROGRAM_LISTS | PROGRAM_COPIES | PROGRAM_UNLINKS_FIRST},
    {" cat ", STREAMS | PROGRAM_READS_TO_END | PROGRAM_REPORTS_CLOSE},
    {" grep ", STREAMS | PROGRAM_READS_TO_END},
    {" head ", PROGRAM_TAKES_SHORT_READS | PROGRAM_OPENS_ONCE},
    {" sed awk gawk mawk cut jq ", STREAMS},
    {" tail tac wc sort ", PROGRAM_LISTS | PROGRAM_OPENS_ONCE},
    {" dd ", PROGRAM_CATCHES_ONE_INTERRUPT},
    {" tar ", PROGRAM_UNLINKS_FIRST | PROGRAM_MOVES},
    {" bsdtar cpio bsdcpio unzip busybox-tar busybox-cpio busybox-unzip java ", PROGRAM_UNLINKS_FIRST},
    {" rsync ", PROGRAM_OPENS_ONCE | PROGRAM_COPIES | PROGRAM_SETS_LENGTH | PROGRAM_DEAFENS_TO_QUIT |
                    PROGRAM_STAGES | PROGRAM_UPDATES_AS_RSYNC},
    {" rclone ", PROGRAM_VERIFIES},
    {" scp ", PROGRAM_LISTS | PROGRAM_COPIES | PROGRAM_SETS_LENGTH},
    {" sftp-server sshd sshd-session ", PROGRAM_CLOSES_WHEN_DONE},
    {" nginx ", PROGRAM_SERVES_MANY},
    {" vim vi busybox-vi ex nvim editor nano emacs ", PROGRAM_LISTS | PROGRAM_EDITS},
};

static bool is_packaged(const char *executable)
{
    const char *rest = executable + (g_str_has_prefix(executable, "/usr") ? strlen("/usr") : 0);
    return g_str_has_prefix(rest, "/bin/") && !strchr(rest + strlen("/bin/"), '/');
}

/* It is run through a link that has the applet's name, or with that name as its first argument. */
static char *name_applet(pid_t process, const char *name)
{
    char arguments[PROC_TEXT_ROOM] = "";
    if (strcmp(name, "busybox") == 0 && proc_read(process, "cmdline", arguments))
        name = arguments + MIN(strlen(arguments) + 1, sizeof arguments - 1);
    return g_strconcat("busybox-", name, NULL);
}

/* A script runs under its own name, so the file that is run counts where it can be seen. */
static char *name_program(pid_t process, const char *name, const char *executable)
{
    const char *slash = strrchr(executable, '/');
    const char *file = slash ? slash + 1 : name;
    if (strcmp(file, "busybox") == 0)
        return name_applet(process, name);
    /* Debian's vim is vim.basic, and its emacs is emacs-nox. A program that has been upgraded is "(deleted)".
     */
    return g_strndup(file, strcspn(file, g_str_has_prefix(file, "emacs") ? "-" : ". "));
}

static ProgramHabits look_up(const char *name)
{
    g_autofree char *spaced = g_strconcat(" ", name, " ", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(PROGRAMS) && !strchr(name, ' '); i++)
        if (strstr(PROGRAMS[i].names, spaced))
            return PROGRAMS[i].habits;
    return 0;
}

static bool runs_spark(pid_t process)
{
    char arguments[PROC_TEXT_ROOM] = "";
    proc_read(process, "cmdline", arguments);
    return memmem(arguments, sizeof arguments, "org.apache.spark", strlen("org.apache.spark")) != NULL;
}

ProgramHabits program_habits(pid_t process, const char *name)
{
    char executable[PROC_TEXT_ROOM];
    bool is_seen = proc_read_link(process, "exe", executable);
    g_autofree char *known = name_program(process, name, executable);
    ProgramHabits habits = look_up(known);
    if (strcmp(known, "java") == 0 && runs_spark(process))
        habits |= PROGRAM_ASKS_OFTEN;
    if (is_packaged(executable))
        return habits;
    /* Another user's `ls` is known only by its name, and must not export all that it lists. */
    return habits & ~(ProgramHabits)(is_seen ? SHORTCUTS : SHORTCUTS & ~PROGRAM_LISTS);
}
