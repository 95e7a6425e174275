/* Memory over time, and the arithmetic on it. Running out of memory is fatal. */
#ifndef ANALYSIS_CURVE_H
#define ANALYSIS_CURVE_H

#include "record/entry.h"

/* A point, with all that is doubtful about it. */
struct moment {
    int64_t time_ms;
    int64_t pss;
    int64_t rss;
    int64_t vsize;
    enum point_quality quality;
    bool brief;   /* it does not hold until the next, as a spike does not */
    bool thinned; /* points were dropped near it */
    bool partial; /* PSS lacks a part, and is a lower bound */
};

#define MOMENT_UNKNOWN                                                                             \
    ((struct moment){.time_ms = UNKNOWN, .pss = UNKNOWN, .rss = UNKNOWN, .vsize = UNKNOWN})

struct curve {
    struct moment *moments; /* in the order of time */
    size_t count;
    int64_t known_ms; /* how far it was watched: the last value is a guess after this */
    int64_t ended_ms; /* when it falls to nothing; UNKNOWN if it was not seen to */
};

/* Add a moment at its place in time, after others of the same time, and return its index. It
 * must have got its other moments in this way too. */
size_t curve_add(struct curve *curve, const struct moment *moment);
void curve_release(struct curve *curve);

/* The total of several curves at each time, in O(n log n); the caller releases it. Spikes of
 * different parts are not known to coincide, so only one at a time is added to what is held. */
struct curve curve_sum(const struct curve *const *parts, size_t count);

/* Give a part's next moment; false if it has no more. */
typedef bool moment_source(void *context, size_t part, struct moment *moment);

/* The same, with the moments from `next`, so that the parts need not hold them. */
struct curve curve_sum_from(const struct curve *const *parts, size_t count, moment_source *next,
                            void *context);

/* The first moment of highest PSS; MOMENT_UNKNOWN if PSS was never known. */
struct moment curve_peak(const struct curve *curve);

/* Highs, lows and means of the moments, over the time in which something was resident. The
 * figures that moments do not carry, such as the count of samples, are UNKNOWN. */
struct statistics curve_statistics(const struct curve *curve);

/* Cut the time from 0 to `end_ms` into `count` equal cells, and give the moment of highest PSS in
 * each; NULL where none is known. */
void curve_maxima(const struct curve *curve, int64_t end_ms, const struct moment **cells,
                  size_t count);

/* Whether a view must mark the moment's PSS. */
static inline bool moment_is_estimate(const struct moment *moment)
{
    return moment->quality != POINT_MEASURED || moment->thinned;
}

#endif
