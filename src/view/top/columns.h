/* The columns of the live view. A new one is a row in top_columns. */
#ifndef VIEW_TOP_COLUMNS_H
#define VIEW_TOP_COLUMNS_H

#include "view/phrase.h"
#include "view/top/rows.h"

enum top_level {
    LEVEL_HOSTS,
    LEVEL_RANKS,
    LEVEL_PROCESSES,
    LEVEL_COUNT
};

struct top_cell {
    const struct top_view *view;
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
    double (*value)(const struct top_cell *cell); /* highest first, NAN last; NULL to go by name */
};

extern const struct top_column top_columns[];
extern const size_t top_column_count;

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
