/* --fail-above: whether a figure grew too much. Running out of memory is fatal. */
#ifndef ANALYSIS_COMPARE_GATE_H
#define ANALYSIS_COMPARE_GATE_H

#include "analysis/compare/comparison.h"
#include "base/units.h"

struct gate {
    int64_t ppm; /* one of these two is the threshold; both are UNKNOWN without a gate */
    int64_t bytes;

    /* Growth of no more than this never fails a percentage. A daemon is mostly libraries, whose
     * PSS moves whenever another process on the host maps them. */
    int64_t rank_noise;
    int64_t daemon_noise;
    bool figures[FIGURES];
};

#define GATE_DEFAULT                                                                               \
    ((struct gate){                                                                                \
        .ppm = UNKNOWN,                                                                            \
        .bytes = UNKNOWN,                                                                          \
        .rank_noise = MIB,                                                                         \
        .daemon_noise = 4 * MIB,                                                                   \
        .figures = {                                                                               \
            [FIGURE_JOB] = true, [FIGURE_LARGEST_RANK] = true, [FIGURE_LARGEST_DAEMON] = true}})

/* From the best to the worst. */
enum ruling {
    RULING_NONE, /* not gated */
    RULING_PASSED,
    RULING_NOISE, /* above the percentage, but within the noise: it passes */
    RULING_UNDECIDED,
    RULING_FAILED,
};

struct verdict {
    enum ruling ruling; /* never RULING_NOISE */
    char *text;         /* sentences, which hold users' text as it came; the caller frees them */
    char *
        growth; /* the same for the job's largest growth, if it shrank by more elsewhere; or NULL */
};

/* "5%" or "200M". A small number alone could be either, and is refused. */
int gate_parse_threshold(struct gate *gate, const char *text, struct error *error);

/* Keys of figures, with commas between. */
int gate_parse_figures(struct gate *gate, const char *text, struct error *error);

enum ruling gate_rule(const struct gate *gate, const struct pair *pair, enum figure figure);

/* The worst ruling on any of its figures. */
enum ruling gate_rule_pair(const struct gate *gate, const struct pair *pair);

/* The worst ruling at any point. Without a gate, the text tells how the job changed. */
struct verdict gate_judge(const struct gate *gate, const struct comparison *comparison);

/* For each pair, whether it is among the `most` matched ones with the worst ruling and the largest
 * change in the job's total, or is where that grew most. The caller frees the array. */
bool *highlight_pairs(const struct comparison *comparison, const struct gate *gate, size_t most);

#endif
