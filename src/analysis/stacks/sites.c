#include "analysis/stacks/sites.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"

static int compare_sizes(const void *left, const void *right)
{
    const struct site_figures *a = left, *b = right;
    int order = compare64(b->resident, a->resident);

    return order ? order : compare64(a->site - b->site, 0);
}

/* The variance of a sampled size is in proportion to the size. */
static int64_t error_of_share(const struct site *site, int64_t resident)
{
    if (site->error <= 0 || resident >= site->resident)
        return site->error;
    return (int64_t)fmin((double)site->error * sqrt((double)resident / (double)site->resident),
                         0x1p62);
}

void site_list_build(struct site_list *list, const struct stacks *stacks,
                     const struct rank_sites *rank)
{
    size_t count = rank ? rank->share_count : stacks->site_count;

    *list = (struct site_list){.stacks = stacks,
                               .rank = rank,
                               .sites = xcalloc(count, sizeof *list->sites),
                               .count = count};
    for (size_t i = 0; i < count; i++) {
        const struct site *site = &stacks->sites[rank ? (size_t)rank->shares[i].site : i];
        int64_t resident = max64(rank ? rank->shares[i].resident : site->resident, 0);

        list->sites[i] = (struct site_figures){site, resident,
                                               rank ? rank->shares[i].requested : site->requested,
                                               error_of_share(site, resident), NAN};
        list->total = sum_known(list->total, resident);
        list->of_mpi = sum_known(list->of_mpi, site->of_mpi ? resident : 0);
        list->named = sum_known(list->named, site->kind != SITE_UNKNOWN ? resident : 0);
    }
    SORT(list->sites, count, compare_sizes);
}

void site_list_release(struct site_list *list)
{
    free(list->sites);
    *list = (struct site_list){0};
}
