#include "record/rank_ranges.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/text.h"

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

int rank_ranges_add(struct rank_ranges *ranges, const char *step, const char *text)
{
    for (; text; text = *text == ',' ? text + 1 : NULL) {
        struct rank_range range = {step, .first = text_take_number(&text)};

        range.last = range.first;
        if (*text == '-') {
            text++;
            range.last = text_take_number(&text);
        }
        if (range.first < 0 || range.last < range.first)
            break;
        if (add_range(ranges, range) < 0)
            return -1;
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

int rank_ranges_write(struct rank_ranges *ranges, struct arena *arena, struct site *site)
{
    size_t count = rank_ranges_join(ranges);
    SCOPED(buffer) text = {0};

    site->holders = NULL;
    site->holder_count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct rank_range *range = &ranges->all[i];

        buffer_printf(&text, "%s%d", text.length ? "," : "", range->first);
        if (range->last > range->first)
            buffer_printf(&text, "-%d", range->last);
        if (i + 1 < count && text_equal(range->step, range[1].step))
            continue;
        struct rank_set set = {arena_text(arena, range->step),
                               arena_text(arena, buffer_text(&text))};
        if (text.failed || !set.ranks || (range->step && !set.step) ||
            !ARENA_APPEND(arena, site->holders, site->holder_count))
            return -1;
        site->holders[site->holder_count - 1] = set;
        buffer_clear(&text);
    }
    return 0;
}

void rank_ranges_release(struct rank_ranges *ranges)
{
    free(ranges->all);
    *ranges = (struct rank_ranges){0};
}
