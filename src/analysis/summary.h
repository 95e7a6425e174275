/* The arithmetic of a snapshot, which every view shares. Sizes are bytes of PSS unless named
 * otherwise, and UNKNOWN where there was nothing to add up. */
#ifndef ANALYSIS_SUMMARY_H
#define ANALYSIS_SUMMARY_H

#include "analysis/amount.h"
#include "analysis/order.h"
#include "record/record.h"

/* Of some ranks: a node's, a host's, a step's or the job's. */
struct rank_figures {
    size_t count;
    size_t read;
    bool partial; /* a rank that may hold memory is not in the total, which is a lower bound */
    int64_t total;
    int64_t swap;
    int64_t hugetlb;

    /* The script that launches other steps is no peer of their ranks: it is left out of these. */
    size_t peers;    /* read or not */
    size_t compared; /* those that were read */
    int64_t compared_total;
    int64_t mean;
    int64_t min;
    int64_t max;
    const struct usage *largest; /* NULL if no rank was compared */
    const char *largest_host;
};

struct daemon_figures {
    size_t count;
    size_t read;
    int64_t total;
    int64_t rss; /* UNKNOWN unless every daemon's is known */
    int64_t swap;
    int64_t hugetlb;
};

struct answer {
    const struct node *node;
    const struct reading *reading;
};

/* All the nodes that share a host name. */
struct host_summary {
    const char *name;
    const char *daemon_name; /* of the first daemon; NULL if there is none */
    int64_t memory_bytes;
    int64_t reserved_bytes;
    const struct answer *answers;
    size_t answer_count;
    struct daemon_figures daemons;
    struct daemon_figures unread_daemons; /* those of them whose PSS is unknown */
    const char *read_daemon_name;         /* of the first of each sort, or NULL */
    const char *unread_daemon_name;
    struct rank_figures ranks;
};

struct step_summary {
    const char *name; /* NULL for ranks that name no step */
    struct rank_figures ranks;
};

struct summary {
    const struct snapshot *snapshot;
    struct answer *answers; /* by host, then by daemon */
    size_t answer_count;
    struct host_summary *hosts; /* in natural order: n2 before n10 */
    size_t host_count;
    struct step_summary **steps; /* those that have ranks here, in natural order */
    size_t step_count;
    bool has_launched_steps; /* some rank, seen or not, is not of STEP_COMMAND */
    struct daemon_figures daemons;
    struct rank_figures ranks; /* partial also if the snapshot has a gap */
};

/* The summary points into the record, which must outlive it. Its size follows the number of nodes,
 * not of ranks. */
void summary_build(struct summary *summary, const struct record *record,
                   const struct snapshot *snapshot);
void summary_release(struct summary *summary);

/* The figures of one node, where a host has several. */
struct rank_figures summary_node_ranks(const struct summary *summary, const struct answer *answer);

/* Whether one of a host's answers brings a daemon. The agents of two steps can watch one daemon,
 * which must count once. */
bool summary_counts_daemon(const struct host_summary *host, const struct answer *answer);

/* Whether the daemons' total lacks one, unreadable or on a host that is missing. */
bool summary_lacks_daemons(const struct summary *summary);

/* The daemons' part of ranks and daemons together, from 0 to 1; NAN unless both are whole. */
double summary_daemon_share(const struct summary *summary);

/* The largest rank divided by the mean, so 1 is even; NAN if there is none. */
double rank_imbalance(const struct rank_figures *ranks);

/* A reading's ranks by step and number, in an array that the caller frees. */
const struct usage **ranks_in_order(const struct reading *reading);

#endif
