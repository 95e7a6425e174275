#include "record/rank_ranges.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/buffer.h"

struct rank_range {
    const char *step;
    int32_t first;
    int32_t last;
};

static int compare_steps(const char *a, const char *b)
{
    return a == b ? 0 : !a ? -1 : !b ? 1 : strcmp(a, b);
}

static int compare_ranges(const void *left, const void *right)
{
    const struct rank_range *a = left;
    const struct rank_range *b = right;
    int order = compare_steps(a->step, b->step);

    return order ? order : compare64(a->first, b->first);
}

static bool extend(struct rank_range *range, const struct rank_range *next)
{
    if (compare_steps(range->step, next->step) != 0 || next->first < range->first ||
        next->first - 1 > range->last)
        return false;
    range->last = (int32_t)max64(range->last, next->last);
    return true;
}

size_t rank_ranges_join(struct rank_ranges *ranges)
{
    size_t kept = 0;

    SORT(ranges->all, ranges->count, compare_ranges);
    for (size_t i = 0; i < ranges->count; i++)
        if (kept == 0 || !extend(&ranges->all[kept - 1], &ranges->all[i]))
            ranges->all[kept++] = ranges->all[i];
    return ranges->count = ranges->joined = kept;
}

static int add_range(struct rank_ranges *ranges, struct rank_range range)
{
    if (ranges->count > 0 && extend(&ranges->all[ranges->count - 1], &range))
        return 0;
    struct rank_range *slot = APPEND(ranges->all, ranges->count);
    if (!slot)
        return -1;
    *slot = range;
    if (ranges->count > 2 * ranges->joined + 16)
        rank_ranges_join(ranges);
    return 0;
}

static const char *read_rank(const char *at, int32_t *rank)
{
    const char *start = at;
    int64_t value = 0;

    for (; *at >= '0' && *at <= '9' && value <= INT32_MAX; at++)
        value = 10 * value + (*at - '0');
    *rank = (int32_t)min64(value, INT32_MAX);
    return at == start || value > INT32_MAX ? NULL : at;
}

int rank_ranges_add(struct rank_ranges *ranges, const char *step, const char *text)
{
    struct rank_range range = {.step = step};

    while (text && (text = read_rank(text, &range.first))) {
        range.last = range.first;
        if ((*text == '-' && !(text = read_rank(text + 1, &range.last))) ||
            range.last < range.first)
            break;
        if (add_range(ranges, range) < 0)
            return -1;
        text = *text == ',' ? text + 1 : NULL;
    }
    return 0;
}

int rank_ranges_add_all(struct rank_ranges *ranges, const struct rank_ranges *others)
{
    for (size_t i = 0; i < others->count; i++)
        if (add_range(ranges, others->all[i]) < 0)
            return -1;
    return 0;
}

static bool ends_step(const struct rank_ranges *ranges, size_t at)
{
    return at + 1 == ranges->count ||
           compare_steps(ranges->all[at].step, ranges->all[at + 1].step) != 0;
}

int rank_ranges_write(struct rank_ranges *ranges, struct arena *arena, struct site *site)
{
    struct buffer text = {0};
    size_t steps = 0;

    rank_ranges_join(ranges);
    for (size_t i = 0; i < ranges->count; i++)
        steps += ends_step(ranges, i);
    site->holder_count = 0;
    site->holders = arena_alloc(arena, steps, sizeof *site->holders);
    bool good = site->holders;
    for (size_t i = 0; good && i < ranges->count; i++) {
        const struct rank_range *range = &ranges->all[i];

        buffer_printf(&text, "%s%d", text.length ? "," : "", range->first);
        if (range->last > range->first)
            buffer_printf(&text, "-%d", range->last);
        if (!ends_step(ranges, i))
            continue;
        struct rank_set set = {arena_text(arena, range->step),
                               arena_text(arena, buffer_text(&text))};
        good = !text.failed && set.ranks && (set.step || !range->step);
        site->holders[site->holder_count++] = set;
        buffer_clear(&text);
    }
    buffer_release(&text);
    return good ? 0 : -1;
}

void rank_ranges_release(struct rank_ranges *ranges)
{
    free(ranges->all);
    *ranges = (struct rank_ranges){0};
}
