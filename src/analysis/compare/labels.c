#include "analysis/compare/labels.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"

static const struct {
    const char *key;
    const char *label;
    const char *peak_label;
} names[FIGURES] = {
    [FIGURE_JOB] = {"job", "Job total", "Job total"},
    [FIGURE_MEAN_RANK] = {"mean", "Mean rank", "Mean of ranks' peaks"},
    [FIGURE_LARGEST_RANK] = {"rank", "Largest rank", "Largest rank"},
    [FIGURE_DAEMONS] = {"daemons", "All daemons", "Sum of daemons' peaks"},
    [FIGURE_LARGEST_DAEMON] = {"daemon", "Largest daemon", "Largest daemon"},
    [FIGURE_GPU] = {"gpu", "GPU total", "GPU total"},
    [FIGURE_GPU_RANK] = {"gpu_rank", "Largest rank on GPUs", "Largest rank on GPUs"},
};

const char *figure_key(enum figure figure)
{
    return names[figure].key;
}

const char *figure_label(const struct pair *pair, enum figure figure)
{
    return pair->kind == MATCH_PEAK ? names[figure].peak_label : names[figure].label;
}

char *rank_name(const struct pair *pair, const struct rank_change *rank)
{
    if (rank->step == 0)
        return xstrdup(STEP_COMMAND);
    if (pair->several_steps && rank->step_label)
        return xasprintf("%d of %s", rank->rank, rank->step_label);
    return xasprintf("%d", rank->rank);
}

struct label format_amount(const struct amount *amount)
{
    struct label label = {"-"};

    if (amount->bytes >= 0)
        snprintf(label.text, sizeof label.text, "%s%s%.24s", amount->partial ? ">=" : "",
                 amount->estimated ? "~" : "", format_size(amount->bytes).text);
    return label;
}

static struct label qualify(const struct amount amounts[SIDES], int64_t bytes, const char *size)
{
    const struct amount *old = &amounts[SIDE_OLD];
    const struct amount *new = &amounts[SIDE_NEW];
    const char *bound = new->partial ? ">=" : old->partial ? "<=" : "";
    const char *sign = bytes > 0 ? "+" : bytes < 0 ? "-" : "";
    struct label label;

    snprintf(label.text, sizeof label.text, "%s%s%s%.26s", bound,
             old->estimated || new->estimated ? "~" : "", sign, size);
    return label;
}

struct label format_change(const struct amount *amounts)
{
    int64_t bytes;

    if (!change_bytes(amounts, &bytes))
        return (struct label){"-"};
    return qualify(amounts, bytes, format_size(llabs(bytes)).text);
}

struct label format_change_percent(const struct amount amounts[SIDES])
{
    double percent = change_percent(amounts);
    struct label size;

    if (isnan(percent))
        return (struct label){"-"};
    snprintf(size.text, sizeof size.text, "%.1f%%", fabs(percent));
    return qualify(amounts, (percent > 0) - (percent < 0), size.text);
}
