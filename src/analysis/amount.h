/* A size that carries its own doubts. */
#ifndef ANALYSIS_AMOUNT_H
#define ANALYSIS_AMOUNT_H

#include "analysis/curve.h"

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

#endif
