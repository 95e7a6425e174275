#include "view/html/member.h"

#include <math.h>
#include <stdio.h>

struct phrase member_name(const struct chart_member *member)
{
    struct phrase name;

    if (member->rank != UNKNOWN)
        return format_rank(member->rank, member->step, member->host);
    snprintf(name.text, sizeof name.text, "%.255s", member->host);
    return name;
}

double plottable(int64_t value)
{
    return value < 0 ? NAN : (double)value;
}
