#include "sampler/need/need.h"

void need_sources_release(struct need_sources *sources)
{
    own_cgroup_release(&sources->cgroup);
    unmapped_release(&sources->unmapped);
}

struct need need_measure(struct need_sources *sources, const struct rank_list *rank_list,
                         pid_t daemon, const struct pss_parts *ranks)
{
    const struct cgroup_charge *charge = &sources->cgroup.charge;
    struct need need = {UNKNOWN, charge->used, UNKNOWN, charge->kernel, ranks->reclaimable};
    int64_t in_pss = max64(ranks->shmem, 0);
    int64_t page_tables = 0;

    for (size_t i = 0; i < rank_list->count; i++)
        page_tables += rank_list->ranks[i]->tree.sum.page_tables;
    need.kernel = max64(need.kernel, page_tables);
    /* The launches of a script have samplers of their own, and PSS that this one does not see. */
    if (charge->shmem != UNKNOWN)
        need.unmapped_shared =
            max64(charge->shmem - max64(in_pss, rank_list->excluded_count ? charge->mapped : 0), 0);
    else
        need.unmapped_shared = unmapped_sample(&sources->unmapped, rank_list, daemon, in_pss);
    if (ranks->pss != UNKNOWN)
        need.total = ranks->pss + max64(need.unmapped_shared, 0) + need.kernel;
    return need;
}
