#include "view/html/member.h"

#include <math.h>
#include <stdio.h>

#include "analysis/order.h"

struct phrase member_name(const struct chart_member *member)
{
    struct phrase name;

    if (member->rank != UNKNOWN)
        return format_rank(member->rank, member->step, member->host);
    snprintf(name.text, sizeof name.text, "%.255s", member->host);
    return name;
}

int member_compare(const void *left, const void *right)
{
    const struct chart_member *a = left;
    const struct chart_member *b = right;

    if (a->step != b->step && compare_names(a->step, b->step) != 0)
        return compare_names(a->step, b->step);
    return a->rank != b->rank ? compare64(a->rank, b->rank) : compare_names(a->host, b->host);
}

double plottable(int64_t value)
{
    return value < 0 ? NAN : (double)value;
}
