#include "sampler/need/need.h"

void need_sources_release(struct need_sources *sources)
{
    own_cgroup_release(&sources->cgroup);
    unmapped_release(&sources->unmapped);
}

struct outside_pss outside_pss_counted(const struct rank_list *rank_list)
{
    struct outside_pss sum = {0};

    for (size_t i = 0; i < rank_list->count; i++) {
        sum.swap += max64(rank_list->ranks[i]->tree.sum.swap, 0);
        sum.hugetlb += max64(rank_list->ranks[i]->tree.sum.hugetlb, 0);
    }
    return sum;
}

/* No file says how many processes share a huge page, so the machine's count bounds the ranks'. */
struct outside_pss outside_pss_measure(const struct rank_list *rank_list)
{
    struct outside_pss sum = {.hugetlb = outside_pss_counted(rank_list).hugetlb};
    int64_t machine = sum.hugetlb > 0 ? hugetlb_total(rank_list->fs) : UNKNOWN;

    for (size_t i = 0; i < rank_list->count; i++)
        sum.swap += tree_swap(&rank_list->ranks[i]->tree);
    if (machine != UNKNOWN)
        sum.hugetlb = min64(sum.hugetlb, machine);
    return sum;
}

struct need need_measure(struct need_sources *sources, const struct rank_list *rank_list,
                         pid_t daemon, const struct pss_parts *ranks)
{
    const struct cgroup_charge *charge = &sources->cgroup.charge;
    struct need need = {UNKNOWN,
                        charge->used,
                        UNKNOWN,
                        charge->kernel,
                        ranks->reclaimable,
                        max64(ranks->outside.swap, charge->swap),
                        sources->cgroup.mount.charges_hugetlb ? ranks->outside.hugetlb : 0};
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
        need.total =
            ranks->pss + max64(need.unmapped_shared, 0) + need.kernel + need.swap + need.hugetlb;
    return need;
}
