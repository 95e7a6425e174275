/* What the user asked for, through MEMPROFILE and the MEMPROFILE_* variables. A flag of
 * `memprofile run` sets its variable, so both are read and checked here. */
#ifndef RECORD_SETTINGS_H
#define RECORD_SETTINGS_H

#include "base/error.h"

/* Set by a `memprofile run` that the user wrote, and gave no --spool. */
#define EXPLICIT_VARIABLE "MEMPROFILE_EXPLICIT"

enum {
    MAX_SNAPSHOT_TIMES = 256
};

enum live_format {
    LIVE_TABLE,
    LIVE_LEGACY,
    LIVE_JSON,
    LIVE_NONE
};

/* Bytes of PSS; 0 is no limit. */
struct limits {
    int64_t rank;
    int64_t node;
    int64_t job;
    int64_t gpu; /* of each rank's GPU memory instead */
};

/* The part of the settings that every node needs. */
struct sampling {
    bool watch; /* sample all the time: MEMPROFILE=watch, or a limit to enforce */
    bool mappings;
    int64_t interval_ms;
    int64_t min_change_ppm;
    int64_t cpu_budget_ppm;
    int64_t timeout_ms;
    struct limits limits;
    bool stacks;                 /* implies `mappings` */
    bool gpu;                    /* read GPU memory, where there is a driver */
    bool gpu_required;           /* on every host, and say why where it cannot be */
    int64_t longest_interval_ms; /* to which the interval may grow while nothing changes */
    int64_t kill_after_ms; /* from the order to end until SIGKILL; UNKNOWN to suit the launcher */
    bool daemon_stacks;    /* implies `stacks` */
};

struct settings {
    int64_t times_ms[MAX_SNAPSHOT_TIMES]; /* rising */
    size_t time_count;
    bool abort;
    enum live_format format;
    const char *output; /* points into the environment; NULL for no record */
    struct sampling sampling;
    int64_t size;      /* of the problem, in the user's own unit; or UNKNOWN */
    const char *spool; /* as settings_spool */
    bool quiet;        /* as settings_are_quiet */
};

/* Whether a value of MEMPROFILE means off: NULL, empty, "0" or "off". */
bool settings_is_off(const char *value);

/* The folder that MEMPROFILE_SPOOL names, or NULL. */
const char *settings_spool(void);

/* Whether the profile is for the spool, and not one that the user is waiting for. It then prints
 * and ends nothing by default, and lets the job run even after a bad
 * setting. */
bool settings_are_quiet(void);

/* Set a variable, or with NULL remove it. */
void settings_set(const char *name, const char *value);

/* The same, for this run only. Before the job starts, settings_restore undoes each such change
 * through `set`, in this process or in the launcher that it has become. */
void settings_override(const char *name, const char *value);
void settings_restore(void (*set)(const char *name, const char *value));

/* Whether nothing is asked for but the spool's record: no report, other record, limit or end. */
bool settings_serve_only_spool(const struct settings *settings);

/* Read the settings. `when` is the value of MEMPROFILE, and must not mean off; the rest comes from
 * the environment. An error names the variable. */
int settings_load(struct settings *settings, const char *when, struct error *error);

/* Check one variable's value. The error does not name the variable. One that is read
 * elsewhere passes. */
int settings_check(const char *variable, const char *value, struct error *error);

/* "2000000", "2e6" or "2M": a whole number above zero. It is a count, so k, M, G and T are powers
 * of 1000. */
int parse_problem_size(const char *text, int64_t *size, struct error *error);

#endif
