/* The words for frames, sites and the moments at which they were read. Unless they are called
 * clean, they hold users' text as it came. Running out of memory is fatal. */
#ifndef VIEW_STACKS_LABELS_H
#define VIEW_STACKS_LABELS_H

#include "analysis/job.h"
#include "analysis/stacks/sites.h"
#include "view/grid.h"
#include "view/phrase.h"

enum {
    LONGEST_LABEL = 200, /* in characters, of a name or a list that is cut to fit a phrase */
    BRIEF_RANKS = 9      /* the widest of grid_holders in a terminal */
};

/* The text, cleaned and cut in the middle to LONGEST_LABEL. */
struct phrase clipped(const char *text);

/* Its function or variable in full; else "app+0x1a2b". The caller frees it. */
char *frame_name(const struct frame *frame);

/* The same, clipped, and without C++'s parameters and the arguments of its templates. */
struct phrase frame_short_name(const struct frame *frame);

/* "halo_leak (app.c:13) in app". The name is the short one if that would be over `room`. */
struct phrase frame_description(const struct frame *frame, size_t room);

/* What stands above the frames of a site that is no call stack, or has none, in a graph:
 * "[static]". NULL for any other. */
const char *site_root_name(const struct site *site);

/* One clean line of at most `room` characters: "MPI: exchange (app.c:44) via MPI_Send". It gives up
 * everything else before the file and line. */
struct phrase site_label(const struct site_list *list, const struct site_figures *row, size_t room);

/* The same as a cell, which only a terminal fits to `room`; and the heading of its column. */
void grid_site(struct grid *grid, const struct site_list *list, const struct site_figures *row,
               size_t room);
const char *site_noun(enum site_grouping by);

/* "at 11.5 s, near the peak", "at mark 'solve' #2 (3.0 s)", "at 5.0 s". */
struct phrase stacks_moment_phrase(const struct record *record, const struct stacks *stacks);

/* A step's label; NULL if it goes without saying, as for the only one that was launched. Then "rank
 * 3", or "rank 3 of solver". */
const char *stacks_step_label(const struct job *job, const char *step);
struct phrase stacks_rank_phrase(const struct job *job, const char *step, int32_t rank);

/* "1,3", or "0-3 of solver; 0 of the script". */
struct phrase site_holders(const struct job *job, const struct site *site);
bool holders_are_several(const char *holders);

/* Those as a cell, which a terminal cuts between its numbers. */
void grid_holders(struct grid *grid, const char *holders);

#endif
