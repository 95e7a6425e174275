/* Two runs side by side: the model that the gate judges and every view draws. It points into the
 * records, which must outlive it. Running out of memory is fatal. */
#ifndef ANALYSIS_COMPARE_COMPARISON_H
#define ANALYSIS_COMPARE_COMPARISON_H

#include "analysis/compare/match.h"
#include "analysis/compare/sample.h"

struct rank_change {
    int32_t step;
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
    bool present[SIDES];
    struct sample samples[SIDES]; /* their `ranks` have moved to the list below */
    struct rank_change *ranks;    /* the largest change first; those without one last */
    size_t rank_count;
    bool several_steps;
    struct mapping_changes rank_mappings;
    struct mapping_changes daemon_mappings;
};

struct comparison {
    const struct record *records[SIDES];
    const char *paths[SIDES];
    struct pair *pairs;
    size_t pair_count;
    char **warnings; /* sentences, which hold users' text as it came */
    size_t warning_count;
};

void comparison_build(struct comparison *comparison, const struct record *const records[SIDES],
                      const char *const paths[SIDES]);
void comparison_release(struct comparison *comparison);

static inline bool pair_is_matched(const struct pair *pair)
{
    return pair->present[SIDE_OLD] && pair->present[SIDE_NEW];
}

/* False for the daemons' figures where neither run has one. */
bool pair_has_figure(const struct pair *pair, enum figure figure);

/* A figure of both runs. A mean of only some ranks bounds nothing, so it is UNKNOWN. */
struct change {
    struct amount amounts[SIDES];
};
struct change pair_figure(const struct pair *pair, enum figure figure);

/* New less old. False if either is unknown, or both are only lower bounds. With one that is, the
 * result is a bound too: the least that the change can be if the new is, else the most. */
bool change_bytes(const struct amount amounts[SIDES], int64_t *bytes);

/* The same as a percentage of the old; NAN if there is none. */
double change_percent(const struct amount amounts[SIDES]);

/* "old" or "new". */
const char *side_name(enum side side);

#endif
