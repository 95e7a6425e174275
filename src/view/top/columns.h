/* The columns of the live view. A new one is a row in top_columns. */
#ifndef VIEW_TOP_COLUMNS_H
#define VIEW_TOP_COLUMNS_H

#include "analysis/live.h"
#include "view/phrase.h"

enum top_level {
    LEVEL_HOSTS,
    LEVEL_RANKS,
    LEVEL_PROCESSES,
    LEVEL_COUNT
};

/* A host, one of its ranks, or one of that rank's processes. */
struct top_row {
    const struct live_host *host;
    const struct live_rank *rank;
    const struct process_use *process;
    size_t position; /* of its host in the job, or of a process in its rank */
    double value;    /* what it is sorted by */
};

struct top_cell {
    const struct live *live;
    const struct top_row *row;
    int width;
    bool utf8;
};

struct top_column {
    const char *headings[LEVEL_COUNT]; /* NULL at a level that lacks it */
    int width;                         /* a name's least; 0 for what is left of the line */
    int needs;                         /* the narrowest screen that has it */
    bool is_gpu;                       /* only a job with a GPU has it */
    bool is_name;                      /* it is set to the left, and widens to fit */
    char key;                          /* that sorts by it, or 0 */
    struct phrase (*text)(const struct top_cell *cell);
    double (*value)(const struct top_row *row); /* highest first, NAN last; NULL to go by name */
};

extern const struct top_column top_columns[];
extern const size_t top_column_count;

/* Whether a screen of this width has the column, at the levels that give it a heading. */
bool top_shows(const struct live *live, const struct top_column *column, int width);

struct live_use top_use(const struct top_row *row);

/* In `width` cells, from the launch until now, on a scale from 0 to its own highest. */
struct phrase top_timeline(const struct live *live, const struct curve *curve, int width,
                           bool utf8);

/* "rank 3", with its step if the job has several. */
struct phrase top_rank_name(const struct live *live, const struct history *rank);

/* "reaches its reservation in about 40 minutes", for a host that has a `left_ms`. */
struct phrase top_forecast(const struct live_host *host);

/* What is to be said of a row, at length or for its column; or nothing. */
struct phrase top_note(const struct live *live, const struct top_row *row, bool in_full);

#endif
