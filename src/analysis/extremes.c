#include "analysis/extremes.h"

#include <stdlib.h>

#include "analysis/placement.h"
#include "base/alloc.h"
#include "base/text.h"

int compare_placings(const void *left, const void *right)
{
    const struct placing *a = left;
    const struct placing *b = right;

    return a->bytes != b->bytes ? compare64(b->bytes, a->bytes)
                                : compare64((int64_t)a->index, (int64_t)b->index);
}

struct placing *hosts_by_size(const struct figures *figures, enum series_name series, size_t *count)
{
    struct placing *order = xcalloc(figures->host_count, sizeof *order);

    *count = 0;
    for (size_t i = 0; i < figures->host_count; i++) {
        int64_t bytes = host_amount(&figures->hosts[i], series).bytes;

        if (bytes != UNKNOWN)
            order[(*count)++] = (struct placing){bytes, i};
    }
    SORT(order, *count, compare_placings);
    return order;
}

struct spread spread_of_hosts(const struct figures *figures, bool *partial)
{
    int64_t *sizes = xcalloc(figures->host_count, sizeof *sizes);
    size_t count = 0;

    *partial = false;
    for (size_t i = 0; i < figures->host_count; i++) {
        struct amount total = figures->hosts[i].ranks.total;

        if (total.bytes != UNKNOWN) {
            sizes[count++] = total.bytes;
            *partial |= total.partial;
        }
    }
    struct spread spread = spread_of(sizes, count);
    free(sizes);
    return spread;
}

bool *extreme_hosts(const struct figures *figures, size_t largest, size_t smallest)
{
    const struct node *top = figures->ranks.largest.node;
    bool *chosen = xcalloc(figures->host_count, sizeof *chosen);
    size_t count;
    struct placing *order = hosts_by_size(figures, SERIES_RANKS, &count);

    for (size_t i = 0; i < figures->host_count; i++)
        chosen[i] = &figures->hosts[i] == figures->largest_daemon_host ||
                    (top && text_equal(figures->hosts[i].name, top->host));
    for (size_t i = 0; i < count; i++)
        chosen[order[i].index] |= i < largest || count - i <= smallest;
    free(order);
    return chosen;
}

static bool is_suspect(const struct rank_amount *rank)
{
    return rank->history ? rank->history->growth > 0
                         : placement_far_node(rank->node, rank->usage) != UNKNOWN;
}

bool *notable_ranks(const struct rank_amount *ranks, size_t count, size_t room)
{
    bool *chosen = xcalloc(count, sizeof *chosen);
    struct placing *order = xcalloc(count, sizeof *order);
    size_t suspects = 0, others = 0;

    for (size_t i = 0; i < count; i++)
        order[i] = (struct placing){ranks[i].pss.bytes, i};
    SORT(order, count, compare_placings);
    for (size_t i = 0; i < count; i++) {
        if (suspects < room / 2 && is_suspect(&ranks[order[i].index])) {
            chosen[order[i].index] = true;
            suspects++;
        } else {
            order[others++] = order[i];
        }
    }
    for (size_t i = 0; i < others && i < room - suspects; i++)
        chosen[order[from_both_ends(i, others, room - suspects)].index] = true;
    free(order);
    return chosen;
}
