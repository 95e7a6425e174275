#include "analysis/placement.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/units.h"

struct range {
    long first;
    long last;
};

/* Read the next part of a list such as "0-3,8". At the end, `list` is left at its NUL. */
static bool next_range(const char **list, struct range *range)
{
    char *end;

    if (!isdigit((unsigned char)**list))
        return false;
    range->first = range->last = strtol(*list, &end, 10);
    if (*end == '-' && isdigit((unsigned char)end[1]))
        range->last = strtol(end + 1, &end, 10);
    *list = end + (*end == ',');
    return true;
}

/* Of two ascending lists. False unless both are understood. */
static bool are_apart(const char *a, const char *b)
{
    struct range left;
    struct range right;

    if (!a || !b || !next_range(&a, &left) || !next_range(&b, &right))
        return false;
    while (left.last < right.first || right.last < left.first) {
        const char **behind = left.last < right.first ? &a : &b;

        if (!next_range(behind, behind == &a ? &left : &right))
            return **behind == '\0';
    }
    return false;
}

int32_t placement_far_node(const struct node *node, const struct usage *usage)
{
    struct numa_use most = {UNKNOWN, 0};
    int64_t total = 0;

    for (size_t i = 0; i < usage->numa_count; i++) {
        total = sum_known(total, usage->numa[i].resident_bytes);
        if (usage->numa[i].resident_bytes > most.resident_bytes)
            most = usage->numa[i];
    }
    if (total <= 0 || most.resident_bytes <= total / 2)
        return UNKNOWN;
    for (size_t i = 0; i < node->numa_count; i++)
        if (node->numa[i].index == most.index && are_apart(node->numa[i].cpus, usage->binding))
            return most.index;
    return UNKNOWN;
}

void placement_describe(struct buffer *text, const struct node *node, const struct usage *usage)
{
    int32_t far = placement_far_node(node, usage);

    for (size_t i = 0; i < usage->numa_count; i++)
        buffer_printf(text, "%s%" PRId32 ": %s%s", i ? ", " : "", usage->numa[i].index,
                      format_size(usage->numa[i].resident_bytes).text,
                      far != UNKNOWN && usage->numa[i].index == far ? " (far)" : "");
}
