#include "node/reservation.h"

#include <stdlib.h>
#include <string.h>

#include "base/hostlist.h"
#include "proc/procfs.h"

struct search {
    const char *host;
    int64_t position;
    bool found;
};

static int64_t number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? min64(procfs_number(text), INT32_MAX) : UNKNOWN;
}

static bool count_until_found(void *context, const char *host)
{
    struct search *search = context;

    search->found = strcmp(host, search->host) == 0;
    search->position += !search->found;
    return !search->found;
}

/* The job's CPUs here, from a list like "8(x2),4". A step's own count may be smaller. */
static int64_t job_cpus_here(void)
{
    const char *hosts = getenv("SLURM_JOB_NODELIST");
    const char *at = getenv("SLURM_JOB_CPUS_PER_NODE");
    struct search search = {getenv("SLURMD_NODENAME"), 0, false};

    if (hosts && search.host)
        hostlist_each(hosts, count_until_found, &search);
    while (search.found && at) {
        const char *end = at + strspn(at, "0123456789");

        search.position -= strncmp(end, "(x", 2) == 0 ? procfs_number(end + 2) : 1;
        if (search.position < 0)
            return min64(procfs_number(at), 1 << 20);
        if ((at = strchr(at, ',')))
            at++;
    }
    return min64(number_in("SLURM_CPUS_ON_NODE"), 1 << 20);
}

int64_t reservation_here(void)
{
    bool from_flags = getenv(MEM_PER_NODE_VARIABLE) || getenv(MEM_PER_CPU_VARIABLE);
    int64_t per_node = number_in(from_flags ? MEM_PER_NODE_VARIABLE : "SLURM_MEM_PER_NODE");
    int64_t per_cpu = number_in(from_flags ? MEM_PER_CPU_VARIABLE : "SLURM_MEM_PER_CPU");
    int64_t cpus = job_cpus_here();

    if (per_node > 0)
        return per_node * MIB;
    return per_cpu > 0 && cpus > 0 ? min64(per_cpu * cpus, INT32_MAX) * MIB : UNKNOWN;
}
