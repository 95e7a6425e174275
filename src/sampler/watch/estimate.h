/* PSS between walks of the page tables: the last true reading, moved by the cheap counters, and a
 * measure of how far that may be out. */
#ifndef SAMPLER_WATCH_ESTIMATE_H
#define SAMPLER_WATCH_ESTIMATE_H

#include "sampler/rank_list.h"

/* What the node's ranks have resident and may share with each other. Start it zeroed. */
struct pool {
    int64_t file_sum, file_largest;
    int64_t shmem_sum;
    int64_t shmem_distinct; /* counting each page once */
    int64_t system_shmem;   /* the cgroup's or the machine's, or UNKNOWN */
    bool by_cgroup;
    int64_t churn; /* all the changes so far, added up */
};

/* Start it zeroed. */
struct estimate {
    int64_t file, shmem; /* the rank's counters as the pool last saw them */
    int64_t stirred;     /* since the walk */
    bool predates;       /* the rank does the sampler, so its first walk may have to wait */
    bool walked;
    int64_t walk_ms;
    int64_t walk_cost_us;
    int64_t walk_pss; /* UNKNOWN if the walk was refused */
    int64_t walk_rss;
    int64_t walk_counted_rss; /* what the counters said of that */
    int spoiled_walks;        /* in a row */
    int64_t walk_model;
    int64_t walk_shmem_error; /* the shared part of PSS, less the model's */
    int64_t walk_nameless;    /* shared memory that no other process could open */
    int64_t walk_reclaimable;
    int64_t walk_churn;
    int64_t surprise; /* the walk less what was expected of it; 0 if nothing was */
    int64_t highest_walk;
    const char *problem; /* why some process was ever unreadable */
};

/* For each running or just ended rank in turn, after its counters were read; then pool_settle,
 * with the shared memory of the job's own cgroup, or UNKNOWN. */
void pool_add(struct pool *next, struct estimate *estimate, const struct tree *tree);
void pool_settle(struct pool *pool, const struct pool *next, struct procfs *fs,
                 int64_t cgroup_shmem);

/* What the estimate takes forks to have copied since the walk. It is only a guess. */
int64_t estimate_copied(const struct tree *tree);

/* Walk the rank's page tables. False if it changed under the walk, which then counts for nothing.
 */
bool estimate_walk(struct estimate *estimate, const struct pool *pool, struct tree *tree,
                   struct procfs *fs);

/* Put this much of the last walk's surprise down to changes that the counters are yet to show. */
void estimate_discount(struct estimate *estimate, int64_t bytes);

/* UNKNOWN while no process of the rank can be walked. */
int64_t estimate_pss(const struct estimate *estimate, const struct pool *pool,
                     const struct tree *tree);

/* The part of PSS that is shared memory. */
int64_t estimate_shmem(const struct estimate *estimate, const struct pool *pool,
                       const struct tree *tree);

/* The counters' RSS, or the last walk's if they differ from it only by their noise. */
int64_t estimate_rss(const struct estimate *estimate, const struct tree *tree);

/* How far processes outside the job could move its PSS: by leaving what they share with it, or by
 * mapping its files and named segments as often as the job does. */
int64_t estimate_exposed(const struct estimate *estimate, const struct pool *pool,
                         const struct tree *tree);

/* How many bytes may have changed hands since the walk without the counters saying whose they are.
 */
int64_t estimate_doubt(const struct estimate *estimate, const struct pool *pool,
                       const struct tree *tree);

#endif
