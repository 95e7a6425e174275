/* The live view: how a job, each host and each rank stand now, and the text of it. Sizes are the
 * ranks' PSS. Lines are clean, and no wider than the screen in the present locale. Running out of
 * memory is fatal. */
#ifndef VIEW_TOP_TOP_H
#define VIEW_TOP_TOP_H

#include <stdio.h>

#include "analysis/request.h"

/* Of a host, a rank or a process. */
struct top_use {
    enum presence state;
    struct amount now; /* UNKNOWN unless it is present or stale */
    struct amount peak;
    struct amount gpu_now; /* likewise */
    struct amount gpu_peak;
    double rate;         /* as curve_slope */
    const char *problem; /* why it is missing, or not fully read; or NULL */
};

struct top_host {
    const char *name;
    const struct job_host *seen; /* it has no nodes until one has sent a sample */
    size_t peers;
    struct top_use use;
    struct forecast forecast;
};

struct top_view {
    struct job job;
    struct job_present present;
    struct top_host *hosts; /* in natural order; they move at each update */
    size_t host_count;
    size_t hosts_with_peers;
    size_t peers;
    const struct top_host *soonest; /* to reach its limit, or NULL */
};

/* Start it zeroed but for the job's record, which must have its run. `unix_s` is the time of day.
 */
void top_update(struct top_view *view, int64_t unix_s);

enum top_level {
    LEVEL_HOSTS,
    LEVEL_RANKS,
    LEVEL_PROCESSES,
    LEVEL_COUNT
};

/* In the order of the screen. */
enum top_column {
    COLUMN_NAME,
    COLUMN_HOST,
    COLUMN_RANKS,
    COLUMN_PID,
    COLUMN_NOW,
    COLUMN_PEAK,
    COLUMN_RATE,
    COLUMN_GPU,
    COLUMN_GPU_PEAK,
    COLUMN_TIMELINE,
    COLUMN_NOTE,
    COLUMN_COUNT
};

struct top_place {
    const char *host; /* NULL for all of them */
    const struct history *rank;
};

/* One level's list. */
struct top_list {
    struct top_place place;
    char filter[64];
    size_t cursor;
    size_t first; /* the row at the top of the screen */
};

/* What the user has chosen to see. */
struct top_state {
    enum top_level level;
    struct top_list lists[LEVEL_COUNT];
    enum top_column sort;
    bool reversed;
    bool typing; /* a filter */

    /* As last drawn, so that a key acts on what the user sees. */
    struct top_place selected;
    size_t page;
};

/* The hosts, by what they hold now, or by their peaks once the job has ended. */
struct top_state top_first_state(const struct top_view *view);

/* A host, one of its ranks, or one of that rank's processes. */
struct top_row {
    const struct top_host *host;
    const struct history *rank;
    const struct process_use *process;
    size_t position; /* of its host in the job, or of a process in its rank */
    struct top_use use;
};

struct top_rows {
    struct top_row *items; /* the first that were wanted, in order; the caller frees them */
    size_t count;
    size_t total; /* that pass the filter */
};

/* Filtered, and sorted only as far as they are `wanted`, which is at least 1. */
struct top_rows top_rows_of(const struct top_view *view, const struct top_state *state,
                            size_t wanted);

enum top_style {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_WARNING,
    STYLE_SELECTED
};

struct top_screen {
    int width;
    int height;
    bool utf8;
    const char *status; /* a line of news from outside the record, or NULL */
    void (*put)(int line, enum top_style style, const char *text);
};

/* Put each line that is not empty, and bring the state's cursor within its list. */
void top_draw(const struct top_screen *screen, const struct top_view *view,
              struct top_state *state);

/* The job, its hosts and its ranks as plain text, the largest of each if there are many. */
void top_print(FILE *out, const struct top_view *view, bool utf8);

#endif
