/* The rows and columns of the live view. Sizes are the ranks' PSS.
 *  A new column is a row in top_columns and a case in top_text. */
#ifndef VIEW_TOP_COLUMNS_H
#define VIEW_TOP_COLUMNS_H

#include "analysis/request.h"
#include "view/phrase.h"

/* Of a host, a rank or a process. */
struct top_use {
    enum presence state;
    struct amount now; /* UNKNOWN unless it is present or stale */
    struct amount peak;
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

/* A host, one of its ranks, or one of that rank's processes. */
struct top_row {
    const struct top_host *host;
    const struct node_history *node; /* of the rank */
    const struct history *rank;
    const struct process_use *process;
    size_t position; /* of its host in the job, or of a process in its rank */
    double value;    /* what it is sorted by */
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

/* For a rank, this reads all of its points. top_state_of and top_peak do not. */
struct top_use top_use(const struct top_view *view, const struct top_row *row);
enum presence top_state_of(const struct top_row *row);
struct amount top_peak(const struct top_row *row);

/* The GPU memory of a host or a rank: now, or at its peak. */
struct amount top_gpu(const struct top_row *row, bool peak);

enum top_level {
    LEVEL_HOSTS,
    LEVEL_RANKS,
    LEVEL_PROCESSES,
    LEVEL_COUNT
};

/* In the order of the screen. */
enum top_column_id {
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

struct top_column {
    const char *headings[LEVEL_COUNT]; /* NULL at a level that lacks it */
    int width;                         /* a name's least; 0 for what is left of the line */
    int needs;                         /* the narrowest screen that has it */
    bool is_gpu;                       /* only a job with a GPU has it */
    bool is_name;                      /* it is set to the left, and widens to fit */
    char key;                          /* that sorts by it, or 0 */
};

extern const struct top_column top_columns[COLUMN_COUNT];

struct phrase top_text(const struct top_view *view, const struct top_row *row,
                       enum top_column_id column, int width, bool utf8);

/* What a column with a key sorts by, unless it is the name: the highest first, and NAN last. */
double top_value(const struct top_view *view, const struct top_row *row, enum top_column_id column);

/* Whether a screen of this width has the column, at the levels that give it a heading. */
bool top_shows(const struct top_view *view, const struct top_column *column, int width);

/* In `width` cells, from the launch until now, on a scale from 0 to its own highest. */
struct phrase top_timeline(const struct top_view *view, const struct curve *curve, int width,
                           bool utf8);

/* "rank 3", with its step if the job has several. */
struct phrase top_rank_name(const struct top_view *view, const struct history *rank);

/* "reaches its reservation in about 40 minutes", for a host whose forecast has a time. */
struct phrase top_forecast(const struct top_host *host);

/* What is to be said of a row, at length or for its column; or nothing. */
struct phrase top_note(const struct top_view *view, const struct top_row *row, bool in_full);

#endif
