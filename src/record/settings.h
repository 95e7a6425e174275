/* What the user asked for, through MEMPROFILE and the MEMPROFILE_* variables. A flag of
 * `memprofile run` sets its variable, so both are read and checked here. */
#ifndef RECORD_SETTINGS_H
#define RECORD_SETTINGS_H

#include "base/error.h"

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
};

struct settings {
    int64_t times_ms[MAX_SNAPSHOT_TIMES]; /* rising */
    size_t time_count;
    bool abort;
    int64_t kill_after_ms; /* from the order to end until SIGKILL; UNKNOWN to suit the launcher */
    enum live_format format;
    const char *output; /* points into the environment; NULL for no record */
    struct sampling sampling;
    int64_t size;      /* of the problem, in the user's own unit; or UNKNOWN */
    const char *spool; /* as settings_spool */
};

/* Whether a value of MEMPROFILE means off: NULL, empty, "0" or "off". */
bool settings_is_off(const char *value);

/* The folder that MEMPROFILE_SPOOL names, or NULL. It is known even if the settings are bad, since
 * under a spool no failure of ours may stop the job. */
const char *settings_spool(void);

/* Whether nothing is asked for but the spool's record: no report, other record, limit or end. */
bool settings_serve_only_spool(const struct settings *settings);

/* Read the settings. `when` is the value of MEMPROFILE, and must not mean off; the rest comes from
 * the environment. An error names the variable. */
int settings_load(struct settings *settings, const char *when, struct error *error);

/* Check one variable's value. The error does not name the variable. */
int settings_check(const char *variable, const char *value, struct error *error);

/* "2000000", "2e6" or "2M": a whole number above zero. It is a count, so k, M, G and T are powers
 * of 1000. */
int parse_problem_size(const char *text, int64_t *size, struct error *error);

#endif
