#include "view/stacks/labels.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/stacks/moment.h"
#include "base/buffer.h"
#include "base/text.h"
#include "view/plain.h"

/* Each layout of a label gives up something of the one before, until one fits. */
enum layout {
    WITH_SCOPES, /* all the namespaces of a name, and not only its class */
    WITH_CALLEE,
    WITH_CLASS,
    WITH_NAME
};

struct phrase clipped(const char *text)
{
    char *clean = plain_clip(text, LONGEST_LABEL);
    struct phrase phrase = phrase_of("%s", clean);

    free(clean);
    return phrase;
}

char *frame_name(const struct frame *frame)
{
    const char *module = frame->module ? text_basename(frame->module) : "[no module]";

    if (frame->function && *frame->function)
        return xstrdup(frame->function);
    return frame->offset >= 0 ? xasprintf("%s+0x%" PRIx64, module, (uint64_t)frame->offset)
                              : xstrdup(module);
}

/* Python has no module, and a file's name is its own. */
static bool is_symbol(const struct frame *frame)
{
    return frame->module && frame->function &&
           !text_equal(text_basename(frame->function), text_basename(frame->module));
}

struct phrase frame_short_name(const struct frame *frame)
{
    char *name = frame_name(frame);
    struct phrase phrase = clipped(is_symbol(frame) ? text_drop_arguments(name) : name);

    free(name);
    return phrase;
}

static struct phrase place_of(const struct frame *frame)
{
    if (frame->file && frame->line > 0)
        return phrase_of(" (%s:%" PRId32 ")", text_basename(frame->file), frame->line);
    return frame->file ? phrase_of(" (%s)", text_basename(frame->file)) : (struct phrase){""};
}

struct phrase frame_description(const struct frame *frame, size_t room)
{
    struct phrase place = place_of(frame);

    if (is_symbol(frame))
        place = phrase_of("%s in %s", place.text, text_basename(frame->module));
    bool fits = is_symbol(frame) && strlen(frame->function) + strlen(place.text) <= room;

    return phrase_of("%s%s", fits ? frame->function : frame_short_name(frame).text, place.text);
}

const char *site_root_name(const struct site *site)
{
    static const char *const names[] = {
        [SITE_HEAP] = "[heap]",           [SITE_MMAP] = "[mmap]",       [SITE_STATIC] = "[static]",
        [SITE_STACK] = "[stack]",         [SITE_SHARED] = "[shared]",   [SITE_FILE] = "[file]",
        [SITE_ALLOCATOR] = "[allocator]", [SITE_UNKNOWN] = "[unknown]", [SITE_DEVICE] = "[device]"};

    return site_is_call_stack(site) && site->frame_count > 0 ? NULL : names[site->kind];
}

static struct phrase code_name(const struct frame *frame, enum layout layout)
{
    struct phrase name = frame_short_name(frame);
    const char *class = name.text, *member = name.text;

    for (const char *at = name.text; (at = strstr(at, "::")); at += 2) {
        class = member;
        member = at + 2;
    }
    return layout == WITH_SCOPES ? name : phrase_of("%s", layout <= WITH_CLASS ? class : member);
}

/* Of a site that is not a call stack: "[static] table in app". */
static struct phrase other_name(const struct stacks *stacks, const struct site *site)
{
    const char *root = site_root_name(site);

    if (site->frame_count == 0)
        return phrase_of("%s%s", root, site->kind == SITE_ALLOCATOR ? " freed, but kept" : "");
    const struct frame *frame = site_frame(stacks, site, 0);
    struct phrase name = frame_short_name(frame);

    if (!text_equal(name.text, root))
        name = phrase_of("%s %s", root,
                         site->kind == SITE_FILE ? text_basename(name.text) : name.text);
    if (site->kind == SITE_STATIC && frame->function && frame->module)
        return phrase_of("%s in %s", name.text, text_basename(frame->module));
    return name;
}

struct phrase site_label(const struct site_list *list, const struct site_figures *row, size_t room)
{
    const struct site *site = row->site;
    const struct frame *via = row->via;
    struct phrase head, tail;

    for (enum layout layout = 0; layout <= WITH_NAME; layout++) {
        head = row->is_code ? code_name(&row->own, layout) : other_name(list->stacks, site);
        head = phrase_of("%s%s%s", site->of_mpi ? "MPI: " : "",
                         site->label ? phrase_of("\"%.180s\" ", site->label).text : "", head.text);
        tail = row->is_code ? place_of(&row->own) : (struct phrase){""};
        if (via && layout <= WITH_CALLEE)
            tail = phrase_of("%s via %s", tail.text,
                             via->function || !via->module ? code_name(via, layout).text
                                                           : text_basename(via->module));
        if (strlen(head.text) + strlen(tail.text) <= room)
            break;
    }
    tail = clipped(tail.text);
    size_t length = strlen(tail.text);

    /* The name is cut before the place is, and a file's name loses its start. */
    if (length + strlen("...") > room) {
        const char *end = tail.text + length + strlen("...") - room;

        while ((*end & 0xc0) == 0x80)
            end++;
        return phrase_of("...%s", end);
    }
    char *start = plain_clip(head.text, room - length);

    head = phrase_of("%s%s", start, tail.text);
    free(start);
    return head;
}

void grid_site(struct grid *grid, const struct site_list *list, const struct site_figures *row,
               size_t room)
{
    grid_text(grid, site_label(list, row, LONGEST_LABEL).text);
    grid_brief(grid, site_label(list, row, room).text);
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
    return format_rank(rank, stacks_step_label(job, step), NULL);
}

struct phrase site_holders(const struct job *job, const struct site *site)
{
    SCOPED(buffer) text = {0};

    for (size_t i = 0; i < site->holder_count; i++) {
        const struct rank_set *holder = &site->holders[i];
        const char *step = stacks_step_label(job, holder->step);

        buffer_printf(&text, "%s%s%s%s", i ? "; " : "", holder->ranks ? holder->ranks : "-",
                      step ? " of " : "", step ? step : "");
    }
    return clipped(text.length ? buffer_text(&text) : "-");
}

void grid_holders(struct grid *grid, const char *holders)
{
    size_t length = strspn(holders, "0123456789,-");
    const char *rest = length <= BRIEF_RANKS && !strchr(holders, ';') ? "" : "...";

    if (*rest && length > BRIEF_RANKS - 3)
        for (length = BRIEF_RANKS - 3; length > 0 && holders[length] != ',';)
            length--;
    grid_text(grid, holders);
    grid_brief(grid,
               *rest && !length ? "many" : phrase_of("%.*s%s", (int)length, holders, rest).text);
}

bool holders_are_several(const char *holders)
{
    char after = holders[strspn(holders, "0123456789")];

    return after == ',' || after == '-' || strchr(holders, ';');
}
