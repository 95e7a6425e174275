#include "view/report/remarks.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/order.h"
#include "base/alloc.h"
#include "base/buffer.h"
#include "base/text.h"

enum {
    BRIEF_SENTENCES = 4, /* for each label */
    BRIEF_LIST_WIDTH = 40,
    BRIEF_CAUSE_WIDTH = 1000
};

struct remark {
    struct topic topic;
    const char **hosts;
    size_t host_count;
    const char **rank_lists;
    size_t rank_list_count;
    int32_t *ranks;
    size_t rank_count;
    bool all_ranks; /* of a launch, which stands in the place of the step */
    bool done;
};

static struct remark *find_remark(struct remarks *remarks, const struct topic *topic)
{
    struct remark *remark = keyed_item(&remarks->by_topic, topic, sizeof *topic, sizeof *remark);

    remark->topic = *topic;
    return remark;
}

void remarks_add_host(struct remarks *remarks, const struct topic *topic, const char *host)
{
    struct remark *remark = find_remark(remarks, topic);

    if (host)
        *XAPPEND(remark->hosts, remark->host_count) = host;
}

void remarks_add_ranks(struct remarks *remarks, const struct topic *topic, const char *ranks)
{
    struct remark *remark = find_remark(remarks, topic);

    if (text_equal(ranks, RANKS_ALL))
        remark->all_ranks = true;
    else if (ranks)
        *XAPPEND(remark->rank_lists, remark->rank_list_count) = ranks;
}

void remarks_add_rank(struct remarks *remarks, const struct topic *topic, int32_t rank)
{
    struct remark *remark = find_remark(remarks, topic);

    if (rank >= 0)
        *XAPPEND(remark->ranks, remark->rank_count) = rank;
}

static int compare_numbers(const void *a, const void *b)
{
    return compare64(*(const int32_t *)a, *(const int32_t *)b);
}

/* Add an item to the list that began at `start`. False, with "..." in its place, once it is full.
 */
static bool add_item(struct buffer *text, size_t start, size_t width, const char *item,
                     size_t length)
{
    bool full = text->length > start && text->length - start + length > width;

    buffer_add_text(text, text->length > start ? ", " : "");
    buffer_add(text, full ? "..." : item, full ? 3 : length);
    return !full;
}

static void name_hosts(struct buffer *text, struct remark *remark, size_t width)
{
    size_t count = 0;

    SORT(remark->hosts, remark->host_count, compare_names_at);
    for (size_t i = 0; i < remark->host_count; i++)
        if (count == 0 || compare_names(remark->hosts[count - 1], remark->hosts[i]) != 0)
            remark->hosts[count++] = remark->hosts[i];
    if (count > 1)
        buffer_printf(text, "%zu hosts (", count);
    size_t start = text->length;
    for (size_t i = 0; i < count; i++)
        if (!add_item(text, start, width, remark->hosts[i], strlen(remark->hosts[i])))
            break;
    buffer_add_text(text, count > 1 ? ")" : "");
}

static void name_rank_lists(struct buffer *text, struct remark *remark, size_t width)
{
    bool several = remark->rank_list_count > 1 || strpbrk(remark->rank_lists[0], ",-");

    SORT(remark->rank_lists, remark->rank_list_count, compare_names_at);
    buffer_printf(text, "%srank%s ", text->length ? " and " : "", several ? "s" : "");
    size_t start = text->length;
    for (size_t i = 0; i < remark->rank_list_count; i++) {
        for (const char *list = remark->rank_lists[i]; *list; list += strspn(list, ", ")) {
            size_t length = strcspn(list, ",");

            if (!add_item(text, start, width, list, length))
                return;
            list += length;
        }
    }
}

static void name_ranks(struct buffer *text, struct remark *remark, size_t width)
{
    const int32_t *ranks = remark->ranks;
    size_t count = remark->rank_count;

    SORT(remark->ranks, count, compare_numbers);
    if (count > 1)
        buffer_printf(text, "%zu ranks (", count);
    else
        buffer_add_text(text, "rank ");
    size_t start = text->length;
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        char range[32];
        int length = snprintf(range, sizeof range, "%" PRId32, ranks[first]);

        while (last + 1 < count && ranks[last + 1] - ranks[last] <= 1)
            last++;
        if (ranks[last] > ranks[first])
            snprintf(range + length, sizeof range - (size_t)length, "-%" PRId32, ranks[last]);
        if (!add_item(text, start, width, range, strlen(range)))
            break;
    }
    buffer_add_text(text, count > 1 ? ")" : "");
}

static void add_remark(struct document *document, enum tone tone, struct remark *remark,
                       const char *step_word, bool in_full)
{
    size_t width = in_full ? SIZE_MAX : BRIEF_LIST_WIDTH;
    const char *cause = remark->topic.cause;
    struct buffer text = {0};

    if (remark->host_count)
        name_hosts(&text, remark, width);
    if (remark->all_ranks)
        buffer_printf(&text, "%sall ranks", text.length ? " and " : "");
    if (remark->rank_list_count)
        name_rank_lists(&text, remark, width);
    if (remark->rank_count)
        name_ranks(&text, remark, width);
    if (remark->topic.step)
        buffer_printf(&text, "%s%s%s", text.length ? " of " : "",
                      step_word && !remark->all_ranks ? step_word : "", remark->topic.step);
    if (cause) {
        bool cut = !in_full && strlen(cause) > BRIEF_CAUSE_WIDTH;

        buffer_printf(&text, "%s%.*s%s", text.length ? ": " : "", cut ? BRIEF_CAUSE_WIDTH : -1,
                      cause, cut ? "..." : "");
    }
    if (text.failed)
        out_of_memory();
    document_notice(document, tone, remark->topic.label, "%s", buffer_text(&text));
    buffer_release(&text);
}

/* Add all that share the label of the remark at `first`. Labels are few, so this stays linear. */
static void add_label(struct document *document, enum tone tone, struct remarks *remarks,
                      size_t first, bool in_full)
{
    const char *label = ((struct remark *)remarks->by_topic.items[first])->topic.label;
    size_t count = 0;

    for (size_t i = first; i < remarks->by_topic.count; i++) {
        struct remark *remark = remarks->by_topic.items[i];

        if (strcmp(remark->topic.label, label) != 0)
            continue;
        remark->done = true;
        if (++count <= BRIEF_SENTENCES || in_full)
            add_remark(document, tone, remark, remarks->step_word, in_full);
    }
    if (count > BRIEF_SENTENCES && !in_full)
        document_notice(document, tone, label,
                        "and %zu more; 'memprofile report --hosts' lists all",
                        count - BRIEF_SENTENCES);
}

void remarks_finish(struct remarks *remarks, struct document *document, enum tone tone,
                    bool in_full)
{
    for (size_t i = 0; i < remarks->by_topic.count; i++) {
        struct remark *remark = remarks->by_topic.items[i];

        if (!remark->done)
            add_label(document, tone, remarks, i, in_full);
        free(remark->hosts);
        free(remark->rank_lists);
        free(remark->ranks);
    }
    keyed_list_release(&remarks->by_topic);
}
