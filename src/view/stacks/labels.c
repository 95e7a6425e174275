#include "view/stacks/labels.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/stacks/moment.h"
#include "analysis/stacks/origin.h"
#include "base/buffer.h"
#include "base/text.h"
#include "view/plain.h"

enum {
    LONGEST_LABEL = 200
};

/* What a label can hold. Each layout in turn gives up something, until one fits. */
enum {
    WITH_SCOPES = 1, /* all the namespaces of a name, and not only its class */
    WITH_PLACE = 2,
    WITH_CALLEE = 4,
    WITH_CALLER_PLACE = 8,
    WITH_CLASS = 16
};
static const unsigned layouts[] = {
    WITH_CLASS | WITH_PLACE | WITH_CALLER_PLACE | WITH_CALLEE | WITH_SCOPES,
    WITH_CLASS | WITH_PLACE | WITH_CALLER_PLACE | WITH_CALLEE,
    WITH_CLASS | WITH_PLACE | WITH_CALLER_PLACE,
    WITH_CLASS | WITH_CALLER_PLACE,
    WITH_CALLER_PLACE,
};

struct label_frames {
    const struct frame *own;
    const struct frame *callee; /* these two may be NULL */
    const struct frame *caller;
    bool needs_callee; /* nothing else tells it from another site */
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
    static const char anonymous[] = "(anonymous namespace)::";
    char *name = frame_name(frame), *out = name;
    int depth = 0;

    /* Python has no module, and a file's name is its own. */
    if (!frame->module || !frame->function || !strpbrk(name, "<(") || strchr("<[", *name) ||
        text_equal(text_basename(name), text_basename(frame->module)))
        return name;
    for (const char *at = frame->function; *at;) {
        if (text_starts_with(at, anonymous)) {
            at += strlen(anonymous);
        } else if (depth == 0 && text_starts_with(at, "operator")) {
            size_t length = strlen("operator");

            length += text_starts_with(at + length, "()") ? 2 : strspn(at + length, "<>=-");
            out = mempcpy(out, at, length);
            at += length;
        } else if (depth == 0 && text_starts_with(at, " const")) {
            at += strlen(" const");
        } else {
            depth += *at == '<' || *at == '(';
            if (depth == 0)
                *out++ = *at;
            depth -= depth > 0 && (*at == '>' || *at == ')');
            at++;
        }
    }
    *out = '\0';
    if (*name)
        return name;
    free(name);
    return frame_name(frame);
}

static void add_place(struct buffer *text, const struct frame *frame, bool with_line)
{
    if (frame->file && frame->line > 0 && with_line)
        buffer_printf(text, " (%s:%" PRId32 ")", text_basename(frame->file), frame->line);
    else if (frame->file)
        buffer_printf(text, " (%s)", text_basename(frame->file));
}

static char *finish(struct buffer *text)
{
    char *result = text->failed ? must(NULL) : xstrdup(buffer_text(text));

    buffer_release(text);
    return result;
}

char *frame_description(const struct frame *frame, size_t room)
{
    struct buffer place = {0};
    char *name = frame_name(frame);

    add_place(&place, frame, true);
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
        [SITE_HEAP] = "[heap]",           [SITE_MMAP] = "[mmap]",      [SITE_STATIC] = "[static]",
        [SITE_STACK] = "[stack]",         [SITE_SHARED] = "[shared]",  [SITE_FILE] = "[file]",
        [SITE_ALLOCATOR] = "[allocator]", [SITE_UNKNOWN] = "[unknown]"};

    return site_is_call_stack(site) && site->frame_count > 0 ? NULL : names[site->kind];
}

struct shown_site site_to_show(const struct stacks *stacks, const struct site *site)
{
    return (struct shown_site){stacks, site, site_own_depth(stacks, site), false};
}

static void add_name(struct buffer *text, const struct frame *frame, unsigned layout)
{
    char *name = frame_short_name(frame);
    const char *class = name, *member = name;

    for (const char *at = name; (at = strstr(at, "::")); at += 2) {
        class = member;
        member = at + 2;
    }
    buffer_add_text(text, layout & WITH_SCOPES ? name : layout & WITH_CLASS ? class : member);
    free(name);
}

static bool look_alike(const struct frame *a, const struct frame *b)
{
    return text_equal(a->function, b->function) && a->line == b->line &&
           (a->function || a->offset == b->offset);
}

static bool wraps_allocator(const struct frame *frame)
{
    static const char *const endings[] = {"malloc", "calloc", "realloc", "_alloc", "::alloc"};
    char *name = frame_short_name(frame);
    size_t length = strlen(name);
    bool wraps = false;

    for (size_t i = 0; i < COUNT_OF(endings); i++)
        wraps |= length >= strlen(endings[i]) &&
                 strcasecmp(name + length - strlen(endings[i]), endings[i]) == 0;
    free(name);
    return wraps;
}

/* The first depth from its own frame, in the direction `step`, at which two sites differ; SIZE_MAX
 * if this one ends first. */
static size_t parting_depth(const struct shown_site *one, const struct shown_site *other, int step)
{
    size_t own = one->own, other_own = other->own;

    for (; own < one->site->frame_count; own += (size_t)step, other_own += (size_t)step)
        if (other_own >= other->site->frame_count ||
            !look_alike(site_frame(one->stacks, one->site, own),
                        site_frame(other->stacks, other->site, other_own)))
            return own;
    return SIZE_MAX;
}

static struct label_frames choose_frames(const struct shown_site *shown, size_t count, size_t index)
{
    const struct shown_site *one = &shown[index];
    size_t own = one->own, caller = own, callee = own;

    while (caller + 1 < one->site->frame_count &&
           wraps_allocator(site_frame(one->stacks, one->site, caller)))
        caller++;
    for (const struct shown_site *other = shown; other < shown + count; other++) {
        if (other->site == one->site || !site_is_call_stack(other->site))
            continue;
        size_t outer = parting_depth(one, other, 1);

        if (outer != SIZE_MAX) {
            caller = outer > caller ? outer : caller;
        } else {
            size_t inner = parting_depth(one, other, -1);

            callee = inner < callee ? inner : callee;
        }
    }
    /* An address tells two sites apart, but a name further in tells more. */
    while (callee < own && callee > 0 && !site_frame(one->stacks, one->site, callee)->function)
        callee--;
    return (struct label_frames){
        site_frame(one->stacks, one->site, own),
        own > 0 ? site_frame(one->stacks, one->site, callee < own ? callee : own - 1) : NULL,
        caller > own ? site_frame(one->stacks, one->site, caller) : NULL, callee < own};
}

static void add_call(struct buffer *text, const struct label_frames *frames, unsigned layout,
                     bool with_lines)
{
    const struct frame *callee = frames->callee;

    add_name(text, frames->own, layout);
    if (layout & WITH_PLACE || !frames->caller)
        add_place(text, frames->own, with_lines);
    if (callee && (layout & WITH_CALLEE || frames->needs_callee)) {
        buffer_add_text(text, " via ");
        if (callee->function || !callee->module || frames->needs_callee)
            add_name(text, callee, layout);
        else
            buffer_add_text(text, text_basename(callee->module));
    }
    if (frames->caller) {
        buffer_add_text(text, " < ");
        add_name(text, frames->caller, layout);
        add_place(text, frames->caller, with_lines);
    }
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

char *site_label(const struct shown_site *shown, size_t count, size_t index, size_t room)
{
    const struct site *site = shown[index].site;
    bool is_call = !site_root_name(site);
    struct label_frames frames =
        is_call ? choose_frames(shown, count, index) : (struct label_frames){0};
    struct buffer text = {0};

    for (size_t i = 0; i == 0 || (i < COUNT_OF(layouts) && text.length > room); i++) {
        buffer_clear(&text);
        buffer_add_text(&text, site->of_mpi ? "MPI: " : "");
        if (is_call)
            add_call(&text, &frames, layouts[i], !shown[index].without_lines);
        else
            add_other(&text, shown[index].stacks, site);
    }
    char *whole = finish(&text), *label = plain_clip(whole, room);

    free(whole);
    return label;
}

void grid_site(struct grid *grid, const struct shown_site *shown, size_t count, size_t index,
               size_t room)
{
    char *label = site_label(shown, count, index, LONGEST_LABEL);

    grid_text(grid, label)->brief = site_label(shown, count, index, room);
    free(label);
}

struct phrase stacks_moment_phrase(const struct record *record, const struct stacks *stacks)
{
    const struct snapshot *snapshot = stacks_snapshot(record, stacks);
    struct label time = format_duration(stacks->time_ms);

    if (snapshot && snapshot->round.mark)
        return phrase_of("at mark '%.255s'%s (%s)", snapshot->round.mark,
                         mark_suffix(&snapshot->round).text, time.text);
    if (stacks->moment == MOMENT_PEAK || stacks->moment == MOMENT_LIMIT)
        return phrase_of("at the %s (%s)", stacks_moment_name(stacks->moment), time.text);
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
