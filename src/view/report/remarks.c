#include "view/report/remarks.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"

enum {
    BRIEF_SENTENCES = 4,   /* for each label */
    BRIEF_LIST_WIDTH = 32, /* a list is cut at the next comma */
    BRIEF_CAUSE_WIDTH = 1000
};

struct remark {
    struct topic topic;
    struct subject *subjects; /* all of one sort */
    size_t count;
    bool done;
};

void remarks_add(struct keyed_list *remarks, struct topic topic, struct subject subject)
{
    const char *key[] = {topic.label, topic.cause, topic.step,
                         subject.host    ? "hosts"
                         : subject.ranks ? "lists"
                                         : NULL};
    struct remark *remark = keyed_item(remarks, (const void *)key, sizeof key, sizeof *remark);

    remark->topic = topic;
    if (subject.host || subject.ranks || subject.rank >= 0)
        *XAPPEND(remark->subjects, remark->count) = subject;
}

static int compare_subjects(const void *left, const void *right)
{
    const struct subject *a = left, *b = right;

    return a->host    ? compare_names(a->host, b->host)
           : a->ranks ? compare_names(a->ranks, b->ranks)
                      : compare64(a->rank, b->rank);
}

/* Each name once, and ranks as ranges. Returns how many hosts or ranks they are. */
static size_t list_subjects(struct buffer *list, struct remark *remark)
{
    const struct subject *end = remark->subjects + remark->count;
    size_t count = 0;

    SORT(remark->subjects, remark->count, compare_subjects);
    for (const struct subject *first = remark->subjects, *last = first; first < end;
         first = ++last) {
        const char *name = first->host ? first->host : first->ranks;

        while (last + 1 < end &&
               (name ? compare_subjects(last, last + 1) == 0 : last[1].rank - last->rank <= 1))
            last++;
        count += name ? 1 : (size_t)(last - first) + 1;
        buffer_add_text(list, list->length ? ", " : "");
        for (const char *at = name; at && *at; at++) /* a line can be wrapped only at a space */
            buffer_printf(list, "%c%s", *at, *at == ',' && at[1] != ' ' ? " " : "");
        if (!name)
            buffer_printf(list, "%" PRId32, first->rank);
        if (last->rank > first->rank)
            buffer_printf(list, "-%" PRId32, last->rank);
    }
    if (list->failed)
        out_of_memory();
    return count;
}

static void append_subjects(struct report *report, struct remark *remark)
{
    SCOPED(buffer) list = {0};
    size_t count = list_subjects(&list, remark);
    const struct subject *first = remark->subjects;
    const char *text = buffer_text(&list);
    const char *cut = report->in_full || list.length < BRIEF_LIST_WIDTH
                          ? NULL
                          : strchr(text + BRIEF_LIST_WIDTH, ',');
    bool is_counted = count > 1 && !first->ranks;

    if (first->ranks && text_equal(text, RANKS_ALL)) {
        document_append(report->document, "all ranks");
        return;
    }
    if (is_counted)
        document_append(report->document, "%zu %s (", count, first->host ? "hosts" : "ranks");
    else if (!first->host)
        document_append(report->document, "rank%s ", strpbrk(text, ",-") ? "s" : "");
    document_append(report->document, "%.*s%s%s", cut ? (int)(cut - text) : -1, text,
                    cut ? ", ..." : "", is_counted ? ")" : "");
}

static void add_remark(struct report *report, enum tone tone, struct remark *remark)
{
    const struct topic *topic = &remark->topic;
    const struct block *notice = document_notice(report->document, tone, topic->label, "%s", "");
    bool is_launch = remark->count > 0 && text_equal(remark->subjects->ranks, RANKS_ALL);
    bool is_cut = topic->cause && !report->in_full && strlen(topic->cause) > BRIEF_CAUSE_WIDTH;

    if (remark->count > 0)
        append_subjects(report, remark);
    if (topic->step)
        document_append(report->document, "%s%s%s", notice->length ? " of " : "",
                        report->legacy && !is_launch ? "step " : "", topic->step);
    if (topic->cause)
        document_append(report->document, "%s%.*s%s", notice->length ? ": " : "",
                        is_cut ? BRIEF_CAUSE_WIDTH : -1, topic->cause, is_cut ? "..." : "");
}

/* Add all that share the label of the remark at `first`. Labels are few, so this stays linear. */
static void add_label(struct report *report, enum tone tone, struct keyed_list *remarks,
                      size_t first)
{
    const char *label = ((struct remark *)remarks->items[first])->topic.label;
    size_t count = 0;

    for (size_t i = first; i < remarks->count; i++) {
        struct remark *remark = remarks->items[i];

        if (strcmp(remark->topic.label, label) != 0)
            continue;
        remark->done = true;
        if (++count <= BRIEF_SENTENCES || report->in_full)
            add_remark(report, tone, remark);
    }
    if (count > BRIEF_SENTENCES && !report->in_full)
        document_notice(report->document, tone, label,
                        "and %zu more; 'memprofile report --hosts' lists all",
                        count - BRIEF_SENTENCES);
}

void remarks_finish(struct keyed_list *remarks, struct report *report, enum tone tone)
{
    for (size_t i = 0; i < remarks->count; i++) {
        struct remark *remark = remarks->items[i];

        if (!remark->done)
            add_label(report, tone, remarks, i);
        free(remark->subjects);
    }
    keyed_list_release(remarks);
}
