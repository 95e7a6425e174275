/* Memory over time, and what one curve of it shows. */
#ifndef RECORD_CURVE_H
#define RECORD_CURVE_H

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
 * must have got its other moments in this way too. Running out of memory is fatal. */
size_t curve_add(struct curve *curve, const struct moment *moment);
void curve_release(struct curve *curve);

/* Cut its time into at most so many equal stretches, and keep the first moment and the lowest, the
 * highest and the last of each; or with `only_lows`, little but the lowest. */
void curve_thin(struct curve *curve, int64_t stretches, bool only_lows);

enum {
    GROWTH_SHORTEST_LIFE_MS = 2000
};

/* The one rule for growth: bytes of PSS a second, or 0 unless the curve rose steadily to its end,
 * as it does with a leak. One step, a ramp that levels off and noise are not growth; a fall just
 * before the end does not hide it. If the moments are `sparse`, the rate goes by their own times.
 * It allocates nothing. */
double growth_rate(const struct curve *curve, bool sparse);

/* Whether nothing is resident, as before a start and after an end. */
static inline bool moment_is_empty(const struct moment *moment)
{
    return moment->pss == 0 && moment->rss <= 0;
}

/* Whether a view must mark the moment's PSS. */
static inline bool moment_is_estimate(const struct moment *moment)
{
    return moment->quality != POINT_MEASURED || moment->thinned;
}

/* A size that says how far it can be trusted. */
struct amount {
    int64_t bytes;  /* or UNKNOWN */
    bool partial;   /* a part is missing, so it is a lower bound */
    bool estimated; /* it was not read at that very time */
};

#define AMOUNT_UNKNOWN ((struct amount){.bytes = UNKNOWN})

static inline struct amount amount_at(const struct moment *moment)
{
    return (struct amount){moment->pss, moment->partial,
                           moment->pss >= 0 && moment_is_estimate(moment)};
}

/* Known, and no mere bound. */
static inline bool amount_is_whole(struct amount amount)
{
    return amount.bytes >= 0 && !amount.partial;
}

/* A sum that passes over what is UNKNOWN, and is UNKNOWN only if everything was. */
static inline int64_t sum_available(int64_t a, int64_t b)
{
    return a < 0 || b < 0 ? max64(a, b) : sum_known(a, b);
}

/* The same, with the doubts of both. A sum that has stopped at INT64_MAX is only a bound. */
static inline void amount_add(struct amount *total, struct amount part)
{
    total->bytes = sum_available(total->bytes, part.bytes);
    total->partial |= part.partial || total->bytes == INT64_MAX;
    total->estimated |= part.estimated;
}

/* A lower bound if `partial`. One of 0 would say nothing, and becomes UNKNOWN. */
static inline struct amount amount_bounded(struct amount amount, bool partial)
{
    amount.partial |= partial;
    if (amount.partial && amount.bytes == 0)
        amount.bytes = UNKNOWN;
    return amount;
}

/* The first moment of highest PSS; MOMENT_UNKNOWN if PSS was never known. */
struct moment curve_peak(const struct curve *curve);

/* What it last held; UNKNOWN once it has ended. */
struct amount curve_now(const struct curve *curve);

/* The change in bytes a second over its last quarter; NAN if there is too little of it. A curve of
 * snapshots, which says nothing of the time between them, is `sparse`. */
double curve_slope(const struct curve *curve, bool sparse);

/* Cut the time from 0 to `end_ms` into `count` equal cells, and give the moment of highest PSS in
 * each; NULL where none is known. */
void curve_maxima(const struct curve *curve, int64_t end_ms, const struct moment **cells,
                  size_t count);

#endif
