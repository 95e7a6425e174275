/* The checks that start no job: this installation, and a launcher on this host. */
#ifndef CLI_DOCTOR_LOCAL_H
#define CLI_DOCTOR_LOCAL_H

#include "cli/doctor/verdict.h"

struct doctor {
    struct verdict verdict;
    const char *self;        /* the path of the memprofile command */
    const char *quoted_self; /* for a shell */
    bool wants_pmix;         /* as --transport says; neither for auto */
    bool wants_agent;
    bool component_is_broken; /* as doctor_check_installation found */
    int64_t timeout_ms;       /* for one trial launch */
};

struct launcher_support {
    bool component; /* `run` will use it, and not agents */
    bool enabled;   /* the launcher finds it without `run` */
};

void doctor_check_installation(struct doctor *doctor);
struct launcher_support doctor_check_launcher(struct doctor *doctor, const char *command);

/* Each launcher on PATH, once. */
void doctor_check_path(struct doctor *doctor);

#endif
