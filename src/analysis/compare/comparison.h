/* Two runs side by side, and whether one grew too much. It points into the records, which must
 * outlive it. Its sentences hold users' text as it came. Running out of memory is fatal. */
#ifndef ANALYSIS_COMPARE_COMPARISON_H
#define ANALYSIS_COMPARE_COMPARISON_H

#include "analysis/compare/pair.h"
#include "base/buffer.h"
#include "base/words.h"

struct comparison {
    struct job jobs[SIDES];
    struct pair *pairs;
    size_t pair_count;
    struct words warnings; /* a bounded number, on why the runs may not be like for like */

    /* From gate_judge. */
    enum ruling ruling;       /* the worst at any point; never RULING_NOISE */
    struct buffer verdict;    /* without a gate, it tells how the job changed */
    const struct pair *grown; /* where the job's total grew most, or NULL */
    struct buffer growth;     /* the words for that, if it shrank by more elsewhere */
};

/* At one mark of each record, which may be the same record. If `marks` is NULL: at the peak if
 * either run was watched, or else at the timers; and then at every mark. */
void comparison_build(struct comparison *comparison, const struct record *const records[SIDES],
                      enum site_grouping by, const struct snapshot *const marks[SIDES]);
void comparison_release(struct comparison *comparison);

/* What --fail-above allows. */
struct gate {
    int64_t ppm; /* one of these two is the threshold; both are UNKNOWN without a gate */
    int64_t bytes;

    /* Growth of no more than this never fails a percentage. A daemon is mostly libraries, whose
     * PSS moves whenever another process on the host maps them. */
    int64_t rank_noise;
    int64_t daemon_noise;
    bool figures[FIGURES];
};

extern const struct gate gate_default;

/* "5%" or "200M". A small number alone could be either, and is refused. */
int gate_parse_threshold(struct gate *gate, const char *text, struct error *error);

/* Keys of figures, with commas between. */
int gate_parse_figures(struct gate *gate, const char *text, struct error *error);

/* Once, before a comparison is shown. */
void gate_judge(const struct gate *gate, struct comparison *comparison);

#endif
