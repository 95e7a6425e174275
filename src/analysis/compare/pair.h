/* The figures of two runs at one point, side by side. A pair points into the jobs. Running out of
 * memory is fatal. */
#ifndef ANALYSIS_COMPARE_PAIR_H
#define ANALYSIS_COMPARE_PAIR_H

#include "analysis/compare/site_changes.h"
#include "analysis/figures.h"
#include "base/units.h"

enum pair_kind {
    PAIR_PEAK,
    PAIR_TIMER,
    PAIR_MARK
};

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

/* Of the gate, from the best to the worst. */
enum ruling {
    RULING_NONE, /* not gated */
    RULING_PASSED,
    RULING_NOISE, /* above the percentage, but within the noise: it passes */
    RULING_UNDECIDED,
    RULING_FAILED,
};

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

/* Of a rank or a mapping. In a run that lacks it, a rank is UNKNOWN and a mapping is 0. */
struct change {
    int32_t group; /* a mapping's kind, or a step's number: its name differs between runs */
    int32_t rank;
    const char *name;         /* of a mapping */
    const char *step_label;   /* in the new run, if that has the rank; may be NULL */
    const char *hosts[SIDES]; /* NULL in a run that lacks the rank */
    struct amount amounts[SIDES];
};

struct changes {
    struct change *items; /* the largest change first; those without one last */
    size_t count;
    const struct change *grown; /* the one that grew most, or NULL */
    bool has_several_groups;
};

/* One point of the two runs. In a run that lacks the point, every figure is UNKNOWN. */
struct pair {
    enum pair_kind kind;
    const struct snapshot *snapshots[SIDES]; /* NULL for the peak, and in a run that lacks it */
    char *name;                              /* "the peak", "5.0 s", "mark 'solve' #2" */
    const struct round *mark;                /* or NULL */
    const struct round *other_mark; /* on the new side, if that is not the same mark; else NULL */
    struct sample samples[SIDES];
    struct amount figures[FIGURES][SIDES]; /* a mean of only some ranks is UNKNOWN */
    struct changes ranks;
    struct changes rank_mappings; /* there are none unless both runs have mappings */
    struct changes daemon_mappings;
    struct site_changes sites;

    /* From gate_judge. */
    enum ruling rulings[FIGURES];
    enum ruling worst;
    size_t place; /* from 0, for the worst ruling and then the largest change in the job's total */
};

/* Fill in a pair that has its kind and snapshots. For a run on timers, its largest snapshot stands
 * in for the peak, as a lower bound. */
void pair_build(struct pair *pair, const struct job jobs[SIDES], enum site_grouping by);
void pair_release(struct pair *pair);

static inline bool pair_has_side(const struct pair *pair, enum side side)
{
    return pair->kind == PAIR_PEAK || pair->snapshots[side];
}

static inline bool pair_is_matched(const struct pair *pair)
{
    return pair_has_side(pair, SIDE_OLD) && pair_has_side(pair, SIDE_NEW);
}

/* False for the daemons' figures where neither run has one, and likewise for the GPUs'. */
bool pair_has_figure(const struct pair *pair, enum figure figure);

/* New less old. False if either is unknown, or both are only lower bounds. With one that is, the
 * result is a bound too: the least that the change can be if the new is, else the most. */
bool change_bytes(const struct amount *amounts, int64_t *bytes);

/* The same, or else 0. */
int64_t change_or_zero(const struct amount *amounts);

/* The same as a percentage of the old; NAN if there is none. */
double change_percent(const struct amount *amounts);

/* "old" or "new". */
const char *side_name(enum side side);

/* How figures and changes are written. What is unknown is "-"; ">=" and "<=" start a bound, and "~"
 * an estimate. */

/* As in --gate and in JSON: "job", "mean", "rank", "daemons", "daemon". */
const char *figure_key(enum figure figure);
const char *figure_label(const struct pair *pair, enum figure figure);

struct label format_amount(const struct amount *amount);

/* "+36.2 MiB" and "+12.5%". */
struct label format_change(const struct amount *amounts);
struct label format_change_percent(const struct amount *amounts);

#endif
