#include "view/scale/need_sentences.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "view/phrase.h"

static struct phrase shape_of(const struct sized_run *run)
{
    return phrase_of("%zu rank%s on %zu host%s", run->ranks, plural(run->ranks), run->hosts,
                     plural(run->hosts));
}

static char *describe_refusal(const struct need_study *study)
{
    const struct sized_run *culprit = study->culprit, *other = study->other;

    switch (study->status) {
    case NEED_TOO_FEW_SIZES:
        return xasprintf("%s. Two sizes give a straight line, and three can show faster growth.",
                         study->sizes ? "one size cannot tell the fixed part from what grows"
                                      : "no run can be fitted");
    case NEED_MIXED_SHAPES:
        return xasprintf("%s has %s, but %s has %s. A host's need depends on both, so give runs "
                         "that differ in the problem's size alone.",
                         other->file, shape_of(other).text, culprit->file, shape_of(culprit).text);
    case NEED_MIXED_BASES:
        return xasprintf("of %s and %s, one has a peak and the other a single moment. Watch every "
                         "run to its end.",
                         other->file, culprit->file);
    case NEED_FALLS:
        return xasprintf(
            "the need falls from %s at size %" PRId64 " to %s at size %" PRId64
            ". Check that each record has the right size, and that the runs did the same work.",
            format_size(other->need).text, other->size, format_size(culprit->need).text,
            culprit->size);
    case NEED_NO_LAW:
        return xstrdup("the need follows no power of the size up to the fourth. It may grow in "
                       "steps, or vary from run to run. Add runs nearer that size.");
    case NEED_CONTRADICTED:
        return xasprintf("%s had already used %s at size %" PRId64
                         ", which is more than the other runs predict. Run it again to its end.",
                         culprit->file, format_size(culprit->need).text, culprit->size);
    case NEED_UNCERTAIN:
        return xstrdup(
            "the runs differ too little to tell growth from noise that far out. Add larger runs.");
    case NEED_TOO_LARGE:
    case NEED_OK:
        break;
    }
    return xstrdup("the need may pass 1 PiB on one host, which is more than any host has.");
}

char *describe_need_answer(const struct need_study *study)
{
    if (study->status == NEED_OK)
        return xasprintf("For size %" PRId64 ", ask for %s per node, with %s as in these runs.",
                         study->target, study->flag.text, shape_of(study->largest).text);
    char *reason = describe_refusal(study);
    char *text = xasprintf("No request for size %" PRId64 ": %s", study->target, reason);

    free(reason);
    return text;
}

char *describe_need_law(const struct need_study *study)
{
    static const char *const powers[] = {"", "the size", "the square of the size",
                                         "the cube of the size", "the fourth power of the size"};
    const struct need_curve *curve = &study->law.curves[0];

    if (curve->power == 1)
        return xasprintf("a straight line through %zu sizes", study->sizes);
    return xasprintf("%s%s%s, from %zu sizes", powers[curve->power],
                     curve->lower_power ? " and " : "", powers[curve->lower_power], study->sizes);
}

char **describe_need_doubts(const struct need_study *study, size_t *count)
{
    char **doubts = NULL;

    *count = 0;
    if (study->status != NEED_OK)
        return NULL;
    if (study->exceeds_hosts)
        *XAPPEND(doubts, *count) =
            xasprintf("The request is more than the %s that these hosts have. Use larger hosts, or "
                      "measure again on more of them.",
                      format_size(study->host_memory).text);
    if (study->sizes == 2)
        *XAPPEND(doubts, *count) = xstrdup(
            "With two sizes this assumes a straight line. If memory grows faster, as a matrix does "
            "with its order, the request is too small. Add a third size to check.");
    if (study->largest->is_moment)
        *XAPPEND(doubts, *count) =
            xstrdup("The runs were read at one moment, so the request covers only that moment. "
                    "Watched runs give their peaks.");
    if (study->is_wide)
        *XAPPEND(doubts, *count) =
            xstrdup("The range is wide. A run nearer that size would narrow it.");
    return doubts;
}
