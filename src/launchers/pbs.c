/* PBS. A plain "-l mem=" would be for the whole job, so the request is for each chunk. */
#include "launchers/launcher.h"

const struct launcher pbs_launcher = {
    .commands = {[ROLE_REMOTE_SHELL] = "pbsdsh pbs_tmrsh", [ROLE_SUBMIT] = "qsub"},
    .name = "PBS",
    .job_marks = "PBS_JOBID",
    .request_words = {"-l select=...:mem=", "mb", "gb"},
};
