/* A host's need as a sum of parts: each site that follows a law of its own, and the rest. Without
 * stacks the rest is all. Running out of memory is fatal. */
#ifndef ANALYSIS_SCALE_NEED_LAW_H
#define ANALYSIS_SCALE_NEED_LAW_H

#include "analysis/scale/observation.h"
#include "base/keyed_list.h"

/* Each doubling beyond the runs widens the range by this share, or half that of the check. */
#define WIDENING 0.015

/* A site in one run, summed over its ranks. */
struct sighting {
    double peak;
    double top_share; /* of that, in the run's largest reading */
    double error;
    int32_t lone_rank; /* the one of several that has nearly all of it; else UNKNOWN */
};

/* A line of the largest run. */
struct site_law {
    const struct site_list *list; /* of the reading in which it was largest */
    const struct site_figures *row;
    double shares[MOST_PHASES]; /* of that, in each reading */
    bool is_lone;               /* one rank has it all */
    struct part part;
    bool has_law; /* without one its part is only a guess, and it counts in the rest */

    /* See need_law_place_sites. */
    double bytes_per_rank; /* at its own peak; the mean over a host's ranks */
    enum term scaling;     /* as from part_main_term */
    int power;             /* of the size; 0 if it does not grow with it, or has no law */
    double window_saving;  /* of a host, if a replicated site were in a shared window; else 0 */
    bool takes_over;       /* it is most of the need there, and was not in the largest run */

    struct sighting runs[]; /* one for each of the law's */
};

/* A zeroed struct is empty. It points into the runs. */
struct need_law {
    const struct observation **runs; /* those that are not left out */
    size_t run_count;
    const struct observation *largest; /* the last of them. The rest is for when there is one. */
    struct coverage coverage;

    struct keyed_list sites; /* of struct site_law */
    struct part rest;
    size_t top;                       /* the largest reading of the largest run */
    double rest_bytes;                /* of that run's host */
    double rest_changes[MOST_PHASES]; /* to that, in each of its readings */
    double base;                      /* on each host, outside the parts */
    double apart; /* the share of the need with spikes that meet which the runs did not reach */
    int power;    /* the highest of the size */
    bool holds;   /* it is near the runs, not too steep, and passes the check */

    /* By what share of its need the law misses the largest run when it is fitted without it: above
     * 0 if too high, and NAN if the other runs do not fix it. */
    double check;
};

static inline struct site_law *need_law_site(const struct need_law *law, size_t index)
{
    return law->sites.items[index];
}

/* The runs are by size, then by ranks and hosts. */
void need_law_fit(struct need_law *law, const struct observation *runs, size_t count);
void need_law_release(struct need_law *law);

/* At any shape. The top is for ranks whose spikes meet. */
struct need_range need_law_at(const struct need_law *law, struct shape shape);

/* The share of the need there over which the laws that fit the runs disagree. */
double need_law_dispute(const struct need_law *law, struct shape shape);

/* Give each site its figures at a shape, and put the largest there first. */
void need_law_place_sites(struct need_law *law, struct shape shape);

#endif
