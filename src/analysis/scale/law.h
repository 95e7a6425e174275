/* The law of a rank's memory: its terms, and which of them some measurements show.
 * docs/scale-method.md has the method. Running out of memory is fatal. */
#ifndef ANALYSIS_SCALE_LAW_H
#define ANALYSIS_SCALE_LAW_H

#include "analysis/scale/fit.h"
#include "base/units.h"

/* Bytes. Less than this is rounding error. */
#define NEGLIGIBLE_COST 0.005

/* A fitted size, which may be negative or less than a byte; "-" for NAN. */
struct label format_cost(double bytes);

/* Only hosts that run ranks count, and a partly filled one is a fraction. */
struct shape {
    double hosts;
    double ranks;
    double size; /* of the problem; 1 if the runs have none */
};

static inline double ranks_per_host(struct shape shape)
{
    return shape.ranks / shape.hosts;
}

/* With S a power of the size, R ranks and L of them on a host. Where runs cannot tell terms apart,
 * the earlier one takes the cost of both. What falls comes before what grows with the job, so that
 * a falling PSS is never booked as a negative cost. */
enum term {
    TERM_FIXED,
    TERM_DIVIDED, /* S / R */
    TERM_WHOLE,   /* S */
    TERM_SHARED,  /* 1 / L, or S / L */
    TERM_HOST,
    TERM_RANK,
    TERM_LOCAL_RANK,
    TERMS
};

#define TERM_BIT(term) (1U << (term))

enum {
    STEEPEST_POWER = 4 /* the next is tried only to notice such growth */
};

struct power_term {
    enum term term;
    int power; /* of the size */
};

/* A sum of terms. Its fit has their costs, in the same order. */
struct law {
    struct power_term terms[TERMS];
    size_t count;
    int power;        /* the highest */
    double unit_size; /* the size that counts as 1 */
    bool is_of_host;  /* it gives the bytes of all a host's ranks, and not of one process */
    double score;     /* among the laws tried for a part: the lower, the likelier */
    struct fit fit;
};

struct law_point {
    struct shape shape;
    double bytes;
};

void law_solve(struct law *law, const struct law_point *points, size_t count);

/* NAN if the points do not fix it there. */
struct fit_estimate law_at(const struct law *law, struct shape shape);

/* The place of a term in a law, or TERMS if it has none. */
size_t law_place(const struct law *law, enum term term);

/* A term's cost if its interval leaves out zero, and else 0. NAN if the law lacks the term or did
 * not keep it, or there is no interval. */
double law_clear_cost(const struct law *law, enum term term);

/* How far some points reach. Each figure of a shape is taken alone. */
struct coverage {
    size_t sizes; /* different ones */
    bool ranks_vary, hosts_vary;
    struct shape least, most;
    double least_per_host, most_per_host;
    double least_bytes, most_bytes, mean_bytes;
};

/* The points are by size. */
struct coverage coverage_of(const struct law_point *points, size_t count);

/* A part of what a host holds: one site, or all the rest. No term of its laws is negative. */
struct part {
    struct law law;     /* the likeliest */
    struct law *rivals; /* those that fit about as well */
    size_t rival_count;
    struct shape largest; /* of its last point */
    double noise;         /* how far one run may be from the law */
    /* By how much the law rises at the last point when it is fitted without it; NAN if the others
     * do not fix it. */
    double check;
};

struct part_rules {
    unsigned steady;  /* the TERM_BITs of those that it may have without the size */
    unsigned growing; /* and with a power of it */
    size_t most_terms;
    size_t spare_terms; /* that a rival may have beyond the law's */
    bool is_all;        /* the part is the whole need */
    bool doubts_whole;  /* TERM_WHOLE needs more evidence */
    double noise;
};

/* The last point is of the largest run. The caller frees the part's `rivals`. */
struct part part_fit(const struct law_point *points, size_t count, struct part_rules rules);

struct need_range {
    double low;
    double expected;
    double high;
};

/* Bytes on a host, by the law and by its lowest and highest rival. */
struct need_range part_at(const struct part *part, struct shape shape);

/* How far the noise may have moved the law there. */
double part_margin(const struct part *part, struct shape shape);

/* The term that is most of the part there, by the law and all its rivals; else TERMS. A fixed cost
 * counts as TERM_WHOLE, and one for each host or local rank as TERM_RANK. */
enum term part_main_term(const struct part *part, struct shape shape);

#endif
