#include "html/member.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/units.h"
#include "report/summary.h"

struct phrase member_name(const struct member *member)
{
    struct phrase name;

    if (member->rank == UNKNOWN)
        snprintf(name.text, sizeof name.text, "%.255s", member->host);
    else
        snprintf(name.text, sizeof name.text, "rank %" PRId32 "%s%.100s on %.255s", member->rank,
                 member->step ? " of step " : "", member->step ? member->step : "", member->host);
    return name;
}

int member_compare(const void *left, const void *right)
{
    const struct member *a = left;
    const struct member *b = right;

    if (a->step != b->step && compare_names(a->step, b->step) != 0)
        return compare_names(a->step, b->step);
    return a->rank != b->rank ? compare64(a->rank, b->rank) : compare_names(a->host, b->host);
}

struct phrase format_figure(int64_t bytes, bool estimated, bool partial)
{
    struct phrase figure;

    snprintf(figure.text, sizeof figure.text, "%s%s%s", partial && bytes >= 0 ? "at least " : "",
             estimated && bytes >= 0 ? "~" : "", format_size(bytes).text);
    return figure;
}

double plottable(int64_t value)
{
    return value < 0 ? NAN : (double)value;
}
