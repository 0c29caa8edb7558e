#include "remote/protocol.h"
#include "spoolfs/host.h"

static bool check_hosts(const Surroundings *around, const Options *keys, GError **error)
{
    for (char **name = keys->host; name && *name; name++) {
        g_autoptr(Host) host = host_resolve(around->hosts, *name, error);
        if (!host)
            return false;
    }
    return true;
}

/* A task's brief is a file, and Slurm keeps what it is given. */
static bool check_no_passwords(const Surroundings *around, const Options *keys, GError **error)
{
    for (guint i = 0; i < around->sources->len; i++) {
        const Source *source = around->sources->pdata[i];
        if (transfer_uses_source(around, keys, source) &&
            g_regex_match_simple("://[^/@]*:[^/@]*@|password=|pwd=", source->location,
                                 G_REGEX_RAW | G_REGEX_CASELESS, 0))
            return fail(error, ERROR_DATA,
                        "the URL of %s holds a password, which is not handed to Slurm; move it to ~/.pgpass",
                        source->name);
    }
    return true;
}

bool remote_check(const Surroundings *around, const Options *keys, bool complete, GError **error)
{
    bool several = keys->host && keys->host[1];
    bool on_slurm = keys->executor == EXECUTOR_SLURM;
    const char *who = several ? "several hosts" : "the tasks of executor=slurm";
    if (several && on_slurm)
        return fail(error, ERROR_DATA,
                    "executor=slurm places the work itself; name in host= only the one that submits it");
    if (complete && (several || on_slurm) && keys->commit == COMMIT_JOB && !keys->compare)
        return fail(error, ERROR_DATA, "%s cannot share one transaction; add commit=table or commit=shard",
                    who);
    if ((several || on_slurm) && keys->keep_spool)
        return fail(error, ERROR_DATA, "keep_spool cannot gather the files of %s; leave it out", who);
    if (keys->host)
        return check_hosts(around, keys, error) && transfer_check_elsewhere(keys, complete, error);
    return transfer_check(around, keys, complete, error) &&
           (!on_slurm || check_no_passwords(around, keys, error));
}

bool remote_perform(const Surroundings *around, const Options *keys, Observer *observer, Cancel *cancel,
                    GError **error)
{
    if (keys->host) {
        /* The first host plans the job and holds its snapshot. Only this machine can reach the others. */
        JobDealer hosts = host_dealer_of(around, keys, observer);
        BriefPlan plan = {around, keys, .deal_width = keys->host[1] ? hosts.dealer.width : 0};
        return host_run(*keys->host, &plan, observer, &hosts.dealer, NULL, cancel, error);
    }
    JobDealer slurm = slurm_dealer_of(around, keys, observer);
    return transfer_run(around, keys, (Role){keys->executor == EXECUTOR_SLURM ? &slurm.dealer : NULL},
                        observer, cancel, error);
}
