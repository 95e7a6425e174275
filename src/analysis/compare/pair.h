/* The figures of two runs at one point, side by side. A pair points into the jobs. Running out of
 * memory is fatal. */
#ifndef ANALYSIS_COMPARE_PAIR_H
#define ANALYSIS_COMPARE_PAIR_H

#include "analysis/compare/match.h"
#include "analysis/compare/site_changes.h"
#include "analysis/figures.h"
#include "base/units.h"

enum figure {
    FIGURE_JOB,
    FIGURE_MEAN_RANK,
    FIGURE_LARGEST_RANK,
    FIGURE_DAEMONS,
    FIGURE_LARGEST_DAEMON, /* the most that the daemons of one host hold */
    FIGURE_GPU,            /* these two are of GPU memory, and not PSS */
    FIGURE_GPU_RANK,
    FIGURES
};

static inline bool figure_is_of_daemons(enum figure figure)
{
    return figure == FIGURE_DAEMONS || figure == FIGURE_LARGEST_DAEMON;
}

static inline bool figure_is_of_gpus(enum figure figure)
{
    return figure == FIGURE_GPU || figure == FIGURE_GPU_RANK;
}

/* What a pair keeps of one run's figures. */
struct sample {
    int64_t time_ms;
    bool has_daemons;
    bool has_gpu;        /* it holds GPU memory, or may */
    int64_t outside_pss; /* swap and hugetlb; UNKNOWN for a peak */
    size_t host_count;
    size_t hosts_with_ranks;
    size_t rank_count;
    const struct snapshot *snapshot; /* that its mappings are from; a peak may have none */
};

struct rank_change {
    int32_t step;           /* its number: only the order of steps carries over between runs */
    const char *step_label; /* in the new run, if that has the rank; may be NULL */
    int32_t rank;
    const char *hosts[SIDES]; /* NULL in a run that lacks the rank */
    struct amount amounts[SIDES];
};

struct mapping_change {
    enum mapping_kind kind;
    const char *name;
    struct amount amounts[SIDES]; /* 0 in a run that does not map it */
};

/* The largest change first. There are none unless both runs have mappings. */
struct mapping_changes {
    struct mapping_change *items;
    size_t count;
};

/* One point of the two runs. In a run that lacks the point, every figure is UNKNOWN. */
struct pair {
    enum match_kind kind;
    char *name; /* "the peak", "5.0 s", "mark 'solve' #2" */
    const char *mark;
    int32_t occurrence;
    const struct round *other_mark; /* on the new side, if that is not the same mark; else NULL */
    bool present[SIDES];
    struct sample samples[SIDES];
    struct amount figures[FIGURES][SIDES]; /* a mean of only some ranks is UNKNOWN */
    struct rank_change *ranks;             /* the largest change first; those without one last */
    size_t rank_count;
    bool several_steps;
    struct mapping_changes rank_mappings;
    struct mapping_changes daemon_mappings;
    struct site_changes sites;
};

/* For a run on timers, its largest snapshot stands in for the peak, as a lower bound. */
void pair_build(struct pair *pair, const struct match *match, const struct job jobs[SIDES],
                enum site_grouping by);
void pair_release(struct pair *pair);

static inline bool pair_is_matched(const struct pair *pair)
{
    return pair->present[SIDE_OLD] && pair->present[SIDE_NEW];
}

/* False for the daemons' figures where neither run has one, and likewise for the GPUs'. */
bool pair_has_figure(const struct pair *pair, enum figure figure);

/* New less old. False if either is unknown, or both are only lower bounds. With one that is, the
 * result is a bound too: the least that the change can be if the new is, else the most. */
bool change_bytes(const struct amount *amounts, int64_t *bytes);

/* The same as a percentage of the old; NAN if there is none. */
double change_percent(const struct amount *amounts);

/* "old" or "new". */
const char *side_name(enum side side);

/* What to show of a comparison that has too much to show: the largest changes, and with them the
 * largest growth, however much else shrank. */

/* The rank that grew most, or NULL if none grew. */
const struct rank_change *rank_that_grew_most(const struct pair *pair);

/* The `most` largest changes and the largest growth. If any others are left, a last item without a
 * name is their sum. There is no item if nothing changed. The caller frees the items. */
struct mapping_changes highlight_mappings(const struct mapping_changes *changes, size_t most);

/* How figures and changes are written. What is unknown is "-"; ">=" and "<=" start a bound, and "~"
 * an estimate. */

/* As in --gate and in JSON: "job", "mean", "rank", "daemons", "daemon". */
const char *figure_key(enum figure figure);
const char *figure_label(const struct pair *pair, enum figure figure);

/* "3", "3 of step 2" or "command"; the caller frees it. */
char *rank_name(const struct pair *pair, const struct rank_change *rank);

struct label format_amount(const struct amount *amount);

/* "+36.2 MiB" and "+12.5%". */
struct label format_change(const struct amount *amounts);
struct label format_change_percent(const struct amount *amounts);

#endif
