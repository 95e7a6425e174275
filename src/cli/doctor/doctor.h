/* The parts of `memprofile doctor`. It prints a line for each finding, and commands to paste. */
#ifndef CLI_DOCTOR_DOCTOR_H
#define CLI_DOCTOR_DOCTOR_H

#include "base/error.h"

struct doctor {
    size_t failures;
    const char *self;        /* the path of the memprofile command */
    const char *quoted_self; /* for a shell */
    bool wants_pmix;         /* as --transport says; neither for auto */
    bool wants_agent;
    bool component_is_broken; /* as doctor_check_installation found */
    int64_t timeout_ms;       /* for one trial launch */
};

enum grade {
    GRADE_OK,
    GRADE_NOTE, /* worth knowing, and nothing is broken */
    GRADE_FAIL
};

/* Control characters in the text are escaped. */
void doctor_line(const char *lead, const char *format, ...) PRINTF_LIKE(2, 3);

/* The lead of a finding, which is counted if it is a failure. */
const char *doctor_grade(struct doctor *doctor, enum grade grade);

/* A detail is a line under the last finding. */
#define doctor_heading(...) doctor_line("", __VA_ARGS__)
#define doctor_finding(doctor, grade, ...) doctor_line(doctor_grade(doctor, grade), __VA_ARGS__)
#define doctor_detail(...) doctor_line("          ", __VA_ARGS__)

struct launcher_support {
    bool component; /* `run` will use it, and not agents */
    bool enabled;   /* the launcher finds it without `run` */
};

/* In local.c, the checks that start no job. */
void doctor_check_installation(struct doctor *doctor);
struct launcher_support doctor_check_launcher(struct doctor *doctor, const char *command);

/* Each launcher on PATH, once. */
void doctor_check_path(struct doctor *doctor);

/* Say which of this host's GPUs can be read. Nothing is said of a host without a driver. */
void doctor_check_gpus(struct doctor *doctor);

/* A launcher's flags, parted from the user's program, which must never be run. The lists end with
 * NULL, and their strings are the caller's. */
struct launch_line {
    char **launcher; /* with its flags, as given; to be freed */
    char **trial;    /* the same without flags that send output to files; to be freed */
    char **program;  /* may be empty */
    bool uses_exec;  /* `memprofile exec` stood before the program */
};

/* In hosts.c, the checks that start a probe on the job's hosts, through the user's launcher. */
void doctor_check_hosts(struct doctor *doctor, const struct launch_line *line,
                        struct launcher_support support);

#endif
