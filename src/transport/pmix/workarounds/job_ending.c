#include "transport/pmix/workarounds/job_ending.h"

#include <dlfcn.h>
#include <signal.h>

#include "launchers/openmpi_inside.h"
#include "transport/pmix/workarounds/workaround.h"

enum {
    ORTE_DEFAULT_PAUSE_MS = 1000,
    PRRTE_PAUSE_MS = 250
};

void freeze_ranks_prepare(void)
{
    struct sigaction action;

    if (workaround_is_on(WORKAROUND_FREEZE_RANKS) && sigaction(SIGCHLD, NULL, &action) == 0) {
        action.sa_flags |= SA_NOCLDSTOP;
        sigaction(SIGCHLD, &action, NULL);
    }
}

int64_t kill_timeout_ms(void)
{
    int (*find)(const char *name, int *index);
    int (*get)(int index, const void *value, void *source, const char **file);
    const int *seconds = NULL;
    int index;

    *(void **)&find = dlsym(RTLD_DEFAULT, "mca_base_var_find_by_name");
    *(void **)&get = dlsym(RTLD_DEFAULT, "mca_base_var_get_value");
    if (workaround_is_on(WORKAROUND_KILL_TIMEOUT) && find && get &&
        find("odls_base_sigkill_timeout", &index) == 0 &&
        get(index, (const void *)&seconds, NULL, NULL) == 0 && seconds)
        return max64(*seconds, 0) * 1000;
    return openmpi_is_orte() ? ORTE_DEFAULT_PAUSE_MS : PRRTE_PAUSE_MS;
}

bool late_orders_would_harm(void)
{
    const bool *ordered = dlsym(RTLD_DEFAULT, "orte_orteds_term_ordered");

    return ordered && workaround_is_on(WORKAROUND_LATE_ORDERS) &&
           __atomic_load_n(ordered, __ATOMIC_RELAXED);
}

void quiet_termination_begin(void)
{
    bool *ordered = dlsym(RTLD_DEFAULT, "orte_job_term_ordered");

    if (ordered && workaround_is_on(WORKAROUND_QUIET_TERMINATION))
        *ordered = true;
}
