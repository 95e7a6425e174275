#include "view/phrase.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/units.h"

const char *qualifier_of(bool estimated, bool partial)
{
    if (partial)
        return estimated ? "at least ~" : "at least ";
    return estimated ? "~" : "";
}

const char *moment_qualifier(const struct moment *moment)
{
    return qualifier_of(moment_is_estimate(moment), moment->partial);
}

struct phrase format_figure(int64_t bytes, bool estimated, bool partial)
{
    struct phrase figure;

    snprintf(figure.text, sizeof figure.text, "%s%s",
             bytes >= 0 ? qualifier_of(estimated, partial) : "", format_size(bytes).text);
    return figure;
}

struct phrase format_moment(const struct moment *moment)
{
    return format_figure(moment->pss, moment_is_estimate(moment), moment->partial);
}

struct phrase format_rank(int32_t rank, const char *step, const char *host)
{
    struct phrase name;

    snprintf(name.text, sizeof name.text, "rank %" PRId32 "%s%.100s on %.255s", rank,
             step ? " of step " : "", step ? step : "", host);
    return name;
}

struct phrase history_name(const struct timeline *timeline, const struct history *rank)
{
    return format_rank(rank->rank, timeline->several_steps ? rank->step : NULL, rank->node->host);
}
