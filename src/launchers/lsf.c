/* LSF. Its default unit and scope are the site's, so the request names both. */
#include "launchers/launcher.h"

const struct launcher lsf_launcher = {
    .commands = {[ROLE_REMOTE_SHELL] = "blaunch lsrun", [ROLE_SUBMIT] = "bsub"},
    .name = "LSF",
    .job_marks = "LSB_JOBID",
    .request_words = {"-R 'rusage[mem=", "MB/host]'", "GB/host]'"},
};
