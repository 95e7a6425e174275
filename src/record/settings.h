/* What the user asked for, through MEMPROFILE and the MEMPROFILE_* variables. A flag of
 * `memprofile run` sets its variable, so both are read and checked here. */
#ifndef RECORD_SETTINGS_H
#define RECORD_SETTINGS_H

#include "record/entry.h"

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
