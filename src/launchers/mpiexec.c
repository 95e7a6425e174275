/* Any launcher under the names that MPI libraries share, and any rank that speaks PMI. */
#include "launchers/mpiexec.h"

#include <stdio.h>
#include <string.h>

#include "launchers/launcher.h"
#include "launchers/variables.h"

const struct flag_table mpiexec_flags = {
    .no_value = "oversubscribe allow-run-as-root tag-output report-bindings use-hwthread-cpus "
                "nolocal pernode genvnone genvall envnone envall l prepend-rank v verbose q quiet",
    .one_value = "N ppn npernode f hostfile machinefile rankfile map-by rank-by bind-to x wdir wd "
                 "path prefix launch-agent launcher launcher-exec bootstrap bootstrap-exec iface "
                 "rmk genvlist envlist dvm-uri pid namespace",
    .two_values = "mca gmca omca prtemca pmixmca genv env append-env prepend-env",
    .redirects = "output output-filename outfile-pattern errfile-pattern",
    .names_programs = "app configfile",
    .hosts = "H host hosts hostlist",
    .ranks = "n np c",
    .sets_variable = "x genv env",
    .starts_nothing = "h help V version info",
};

bool mpiexec_identify(char *const *environment, struct rank_identity *identity)
{
    if (!environment_rank(environment, identity, "PMI_RANK PMI_ID", "PMI_SIZE", "mpiexec",
                          STEP_VARIABLE))
        return false;
    size_t used = strlen(identity->step);
    if (environment_number(environment, "PMI_SPAWNED") > 0)
        snprintf(identity->step + used, sizeof identity->step - used, ".spawned");
    return true;
}

const struct launcher mpiexec_launcher = {
    .commands = {[ROLE_LAUNCH] = "mpirun* mpiexec* mpirun_rsh oshrun* shmemrun*"},
    .stand_ins = "mpirun mpiexec",
    .daemons = "mpispawn",
    .flags = OUTSIDE_HOOK(&mpiexec_flags),
    .identify = mpiexec_identify,
};
