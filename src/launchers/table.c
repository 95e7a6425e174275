/* The launchers and schedulers that data alone describes, and the table of all. */
#include "launchers/launcher.h"
#include "launchers/mpiexec.h"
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

/* Any launcher under the names that MPI libraries share, and any rank that speaks PMI. */
const struct launcher mpiexec_launcher = {
    .commands = {[ROLE_LAUNCH] = "mpirun* mpiexec* mpirun_rsh oshrun* shmemrun*"},
    .stand_ins = "mpirun mpiexec",
    .daemons = "mpispawn",
    .flags = OUTSIDE_HOOK(&mpiexec_flags),
    .ranks = {"PMI_RANK PMI_ID", "PMI_SIZE", "mpiexec", STEP_VARIABLE, .spawned = "PMI_SPAWNED"},
};

/* Hydra, the launcher of MPICH, Intel MPI and MVAPICH. Slurm and Flux set PMI's variables too, and
 * Hydra may run inside either. */
const struct launcher hydra_launcher = {
    .stand_ins = "mpiexec.hydra",
    .programs = "mpiexec.hydra",
    .daemons = "hydra_pmi_proxy hydra_bstrap_proxy hydra_bstrap_pr",
    .flags = OUTSIDE_HOOK(&mpiexec_flags),
    .passes_term = true,
    .seeks_itself = true,
    .ranks = {"PMI_RANK PMI_ID", "PMI_SIZE", "mpiexec", STEP_VARIABLE, .spawned = "PMI_SPAWNED",
              .required = "MPI_LOCALRANKID"},
    .prepare = OUTSIDE_HOOK(launch_keep_preload),
};

/* Open MPI 4, whose runtime is ORTE. Later versions give their ranks the same variables. */
const struct launcher openmpi_launcher = {
    .commands = {[ROLE_LAUNCH] = "orterun*"},
    .programs = "orterun",
    .daemons = "orted",
    .flags = OUTSIDE_HOOK(&mpiexec_flags),
    .passes_term = true,
    .ranks = {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "", "PMIX_NAMESPACE"},
    .prepare = OUTSIDE_HOOK(openmpi_prepare_agents),
};

/* PRRTE, the runtime of Open MPI from version 5. Version 6 gives its programs a prefix. */
const struct launcher prrte_launcher = {
    .commands = {[ROLE_LAUNCH] = "prterun* ompi-prterun"},
    .programs = "prte prterun ompi-prte ompi-prterun",
    .daemons = "prted prte ompi-prted ompi-prte",
    .flags = OUTSIDE_HOOK(&mpiexec_flags),
    .passes_term = true,
    .prepare = OUTSIDE_HOOK(openmpi_prepare_agents),
};

/* prun, which starts a job in a standing PRRTE. SIGTERM would leave its ranks running, and a file
 * that keeps the next prun from finding prte. */
static const struct launcher prun = {
    .commands = {[ROLE_LAUNCH] = "prun ompi-prun"},
    .flags = OUTSIDE_HOOK(&mpiexec_flags),
    .names_steps = true,
    .prepare = OUTSIDE_HOOK(prun_prepare_agents),
};

/* Any rank that speaks only PMIx. It cannot tell prun from prterun, which does pass SIGTERM on when
 * it is sent one. */
static const struct launcher pmix = {
    .passes_term = true,
    .ranks = {"PMIX_RANK", NULL, "", "PMIX_NAMESPACE", .required = "PMIX_NAMESPACE"},
};

/* PyTorch's torchrun. One runs on each host, often as a rank of another launcher. Its own name for
 * a run is "none" by default. */
static const struct launcher torchrun = {
    .commands = {[ROLE_LAUNCH] = "torchrun"},
    .names_steps = true,
    .passes_term = true,
    .ranks = {"RANK", "WORLD_SIZE", "torchrun", LAUNCH_VARIABLE " TORCHELASTIC_RESTART_COUNT",
              .required = "TORCHELASTIC_RUN_ID"},
};

static const struct flag_table flux_flags = {
    .joins_short = true,
    .no_value = "l label-io u unbuffered x exclusive v verbose",
    .one_value = "N nodes n ntasks c cores-per-task g gpus-per-task t time-limit q queue B bank o "
                 "setopt S setattr requires job-name env cwd tasks-per-node tasks-per-core",
    .redirects = "output error",
    .starts_nothing = "h help dry-run",
};

static const struct launcher flux = {
    .commands = {[ROLE_LAUNCH] = "flux:run flux:submit flux:bulksubmit",
                 [ROLE_ALLOCATE] = "flux:start flux:alloc",
                 [ROLE_SUBMIT] = "flux:batch"},
    .stand_ins = "flux:run",
    .daemons = "flux-shell",
    .flags = OUTSIDE_HOOK(&flux_flags),
    .queues = true,
    .names_steps = true,
    .ranks = {"FLUX_TASK_RANK", "FLUX_JOB_SIZE", "flux", "FLUX_JOB_ID"},
    .name = "Flux",
    .job_marks = "FLUX_JOB_ID FLUX_URI",
    .request_words = {"", "M", "G"}, /* it has no flag for memory */
};

/* PALS, on HPE Cray EX machines. Its commands are named mpiexec and aprun. */
static const struct launcher pals = {
    .daemons = "palsd",
    .root_daemons = true,
    .ranks = {"PALS_RANKID", "PMI_SIZE", "pals", "PALS_APID"},
};

static const struct flag_table aprun_flags = {
    .no_value = "b B q ss T",
    .one_value = "N S d j cc e m r t F L",
    .ranks = "n pes",
    .starts_nothing = "h help version",
};

/* ALPS, on Cray XC machines. */
static const struct launcher aprun = {
    .commands = {[ROLE_LAUNCH] = "aprun"},
    .stand_ins = "aprun",
    .daemons = "apinit apshepherd",
    .flags = OUTSIDE_HOOK(&aprun_flags),
    .root_daemons = true,
    .ranks = {"ALPS_APP_PE", NULL, "alps", "ALPS_APP_ID"},
};

static const struct flag_table jsrun_flags = {
    .joins_short = true,
    .one_value = "n nrs a tasks_per_rs c cpu_per_rs g gpu_per_rs r rs_per_host p np b bind d "
                 "launch_distribution l latency_priority E env h chdir",
    .redirects = "o stdio_stdout k stdio_stderr",
    .names_programs = "f appfile",
    .starts_nothing = "help V version",
};

/* IBM's Job Step Manager, under LSF. */
static const struct launcher jsrun = {
    .commands = {[ROLE_LAUNCH] = "jsrun"},
    .stand_ins = "jsrun",
    .daemons = "jsmd",
    .flags = OUTSIDE_HOOK(&jsrun_flags),
    .ranks = {"JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", "jsrun", STEP_VARIABLE},
};

/* Its default unit and scope are the site's, so the request names both. */
static const struct launcher lsf = {
    .commands = {[ROLE_REMOTE_SHELL] = "blaunch lsrun", [ROLE_SUBMIT] = "bsub"},
    .name = "LSF",
    .job_marks = "LSB_JOBID",
    .request_words = {"-R 'rusage[mem=", "MB/host]'", "GB/host]'"},
};

/* A plain "-l mem=" would be for the whole job, so the request is for each chunk. */
static const struct launcher pbs = {
    .commands = {[ROLE_REMOTE_SHELL] = "pbsdsh pbs_tmrsh", [ROLE_SUBMIT] = "qsub"},
    .name = "PBS",
    .job_marks = "PBS_JOBID",
    .request_words = {"-l select=...:mem=", "mb", "gb"},
};

/* ssh, and the commands of other schedulers that run a program out of our sight. */
static const struct launcher ssh = {
    .commands = {[ROLE_REMOTE_SHELL] = "ssh rsh qrsh oarsh", [ROLE_SUBMIT] = "oarsub"},
    .callers = "scp sftp rsync git svn sshfs",
};

const struct launcher *const launcher_table[] = {
    &torchrun,
    &openmpi_launcher,
    &prrte_launcher,
    &hydra_launcher,
    &flux,
    &pals,
    &jsrun,
    &aprun,
    &lsf,
    &pbs,
    &slurm_launcher,
    &prun,
    &pmix,
    &mpiexec_launcher,
    &ssh,
    NULL,
};
