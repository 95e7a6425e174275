#include "view/stacks/labels.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/stacks/moment.h"
#include "base/buffer.h"
#include "base/text.h"
#include "view/plain.h"

enum {
    LONGEST_LABEL = 200
};

/* Each layout of a label gives up something of the one before, until one fits. */
enum layout {
    WITH_SCOPES, /* all the namespaces of a name, and not only its class */
    WITH_CALLEE,
    WITH_CLASS,
    WITH_NAME
};

char *frame_name(const struct frame *frame)
{
    const char *module = frame->module ? text_basename(frame->module) : "[no module]";

    if (frame->function && *frame->function)
        return xstrdup(frame->function);
    return frame->offset >= 0 ? xasprintf("%s+0x%" PRIx64, module, (uint64_t)frame->offset)
                              : xstrdup(module);
}

char *frame_short_name(const struct frame *frame)
{
    char *name = frame_name(frame);

    /* Python has no module, and a file's name is its own. */
    if (!frame->module || !frame->function ||
        text_equal(text_basename(name), text_basename(frame->module)))
        return name;
    return text_drop_arguments(name);
}

static void add_place(struct buffer *text, const struct frame *frame)
{
    if (frame->file && frame->line > 0)
        buffer_printf(text, " (%s:%" PRId32 ")", text_basename(frame->file), frame->line);
    else if (frame->file)
        buffer_printf(text, " (%s)", text_basename(frame->file));
}

char *frame_description(const struct frame *frame, size_t room)
{
    struct buffer place = {0};
    char *name = frame_name(frame);

    add_place(&place, frame);
    if (frame->function && frame->module &&
        !text_equal(text_basename(name), text_basename(frame->module)))
        buffer_printf(&place, " in %s", text_basename(frame->module));
    if (strlen(name) + place.length > room) {
        free(name);
        name = frame_short_name(frame);
    }
    char *description = xasprintf("%s%s", name, buffer_text(&place));

    buffer_release(&place);
    free(name);
    return description;
}

const char *site_root_name(const struct site *site)
{
    static const char *const names[] = {
        [SITE_HEAP] = "[heap]",           [SITE_MMAP] = "[mmap]",       [SITE_STATIC] = "[static]",
        [SITE_STACK] = "[stack]",         [SITE_SHARED] = "[shared]",   [SITE_FILE] = "[file]",
        [SITE_ALLOCATOR] = "[allocator]", [SITE_UNKNOWN] = "[unknown]", [SITE_DEVICE] = "[device]"};

    return site_is_call_stack(site) && site->frame_count > 0 ? NULL : names[site->kind];
}

static void add_name(struct buffer *text, const struct frame *frame, enum layout layout)
{
    char *name = frame_short_name(frame);
    const char *class = name, *member = name;

    for (const char *at = name; (at = strstr(at, "::")); at += 2) {
        class = member;
        member = at + 2;
    }
    buffer_add_text(text, layout == WITH_SCOPES ? name : layout <= WITH_CLASS ? class : member);
    free(name);
}

static void add_other(struct buffer *text, const struct stacks *stacks, const struct site *site)
{
    const struct frame *frame = site->frame_count ? site_frame(stacks, site, 0) : NULL;

    buffer_add_text(text, site_root_name(site));
    if (!frame) {
        buffer_add_text(text, site->kind == SITE_ALLOCATOR ? " freed, but kept" : "");
        return;
    }
    char *name = frame_short_name(frame);

    if (!text_equal(name, site_root_name(site)))
        buffer_printf(text, " %s", site->kind == SITE_FILE ? text_basename(name) : name);
    if (site->kind == SITE_STATIC && frame->function && frame->module)
        buffer_printf(text, " in %s", text_basename(frame->module));
    free(name);
}

/* What comes before the file and line. */
static void add_head(struct buffer *text, const struct site_list *list,
                     const struct site_figures *row, enum layout layout)
{
    buffer_add_text(text, row->site->of_mpi ? "MPI: " : "");
    if (row->site->label)
        buffer_printf(text, "\"%s\" ", row->site->label);
    if (row->is_code)
        add_name(text, &row->own, layout);
    else
        add_other(text, list->stacks, row->site);
}

static void add_callee(struct buffer *text, const struct frame *callee, enum layout layout)
{
    buffer_add_text(text, " via ");
    if (callee->function || !callee->module)
        add_name(text, callee, layout);
    else
        buffer_add_text(text, text_basename(callee->module));
}

char *site_label(const struct site_list *list, const struct site_figures *row, size_t room)
{
    struct buffer head = {0}, tail = {0};

    for (enum layout layout = 0; layout <= WITH_NAME; layout++) {
        buffer_clear(&head);
        buffer_clear(&tail);
        add_head(&head, list, row, layout);
        if (row->is_code)
            add_place(&tail, &row->own);
        if (row->via && layout <= WITH_CALLEE)
            add_callee(&tail, row->via, layout);
        if (head.length + tail.length <= room)
            break;
    }
    char *place = plain_clean(buffer_text(&tail));
    size_t length = strlen(place);
    const char *end = place + (length + strlen("...") > room ? length + strlen("...") - room : 0);

    /* The name is cut before the place is, and a file's name loses its start. */
    while ((*end & 0xc0) == 0x80)
        end++;
    char *start = end > place ? xstrdup("...") : plain_clip(buffer_text(&head), room - length);
    char *label = xasprintf("%s%s", start, end);

    free(start);
    free(place);
    buffer_release(&head);
    buffer_release(&tail);
    return label;
}

void grid_site(struct grid *grid, const struct site_list *list, const struct site_figures *row,
               size_t room)
{
    char *label = site_label(list, row, LONGEST_LABEL);

    grid_text(grid, label)->brief = site_label(list, row, room);
    free(label);
}

const char *site_noun(enum site_grouping by)
{
    return by == BY_FUNCTION ? "Function" : by == BY_LIBRARY ? "Library" : "Site";
}

struct phrase stacks_moment_phrase(const struct record *record, const struct stacks *stacks)
{
    const struct snapshot *snapshot = stacks_snapshot(record, stacks);
    struct label time = format_duration(stacks->time_ms);

    if (snapshot && snapshot->round.mark)
        return phrase_of("at mark '%.255s'%s (%s)", snapshot->round.mark,
                         mark_suffix(&snapshot->round).text, time.text);
    if (stacks->moment == MOMENT_PEAK) /* which the timeline may have seen at another time */
        return phrase_of("at %s, near the peak", time.text);
    if (stacks->moment == MOMENT_LIMIT)
        return phrase_of("at the limit (%s)", time.text);
    if (stacks->moment == MOMENT_KILL)
        return phrase_of("before the kill (%s)", time.text);
    return phrase_of("at %s", snapshot ? format_duration(snapshot->round.time_ms).text : time.text);
}

const char *stacks_step_label(const struct job *job, const char *step)
{
    const struct record *record = job->record;
    size_t launched = record->step_count -
                      (table_get(&record->step_names, STEP_COMMAND, strlen(STEP_COMMAND)) != NULL);

    return launched > (text_equal(step, STEP_COMMAND) ? 0 : 1) ? job_step_label(job, step) : NULL;
}

struct phrase stacks_rank_phrase(const struct job *job, const char *step, int32_t rank)
{
    const char *label = stacks_step_label(job, step);

    return phrase_of("rank %" PRId32 "%s%.100s", rank, label ? " of " : "", label ? label : "");
}

char *site_holders(const struct job *job, const struct site *site)
{
    struct buffer text = {0};

    for (size_t i = 0; i < site->holder_count; i++) {
        const struct rank_set *holder = &site->holders[i];
        const char *step = stacks_step_label(job, holder->step);

        buffer_printf(&text, "%s%s%s%s", i ? "; " : "", holder->ranks ? holder->ranks : "-",
                      step ? " of " : "", step ? step : "");
    }
    char *holders = plain_clip(text.length ? buffer_text(&text) : "-", LONGEST_LABEL);

    buffer_release(&text);
    return holders;
}

/* A list is cut between its numbers. */
char *brief_holders(const char *holders)
{
    size_t length = strspn(holders, "0123456789,-");

    if (length <= BRIEF_RANKS && !strchr(holders, ';'))
        return xasprintf("%.*s", (int)length, holders);
    if (length > BRIEF_RANKS - 3)
        for (length = BRIEF_RANKS - 3; length > 0 && holders[length] != ',';)
            length--;
    return length ? xasprintf("%.*s...", (int)length, holders) : xstrdup("many");
}

bool holders_are_several(const char *holders)
{
    char after = holders[strspn(holders, "0123456789")];

    return after == ',' || after == '-' || strchr(holders, ';');
}
