/* confine COMMAND...: stands in for Slurm's device cgroup of a task. Linked statically, so that the
 * hook first runs in COMMAND, which may read only the files of the group 100 + SLURM_LOCALID. */
#include <grp.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const char *task = getenv("SLURM_LOCALID");
    gid_t group = 100 + (gid_t)strtoul(task ? task : "0", NULL, 10);

    if (argc > 1 && setgroups(1, &group) == 0 && prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE) == 0 &&
        prctl(PR_CAPBSET_DROP, CAP_DAC_READ_SEARCH) == 0)
        execvp(argv[1], argv + 1);
    return 1;
}
