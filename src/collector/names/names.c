#include "collector/names/names.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "collector/names/call_stack.h"
#include "collector/names/lookup.h"
#include "record/stacks_merge.h"

struct names {
    struct lookup *lookup;
};

/* The frames of all sites, one site after another. */
struct naming {
    struct frame *frames;
    size_t frame_count;
    const char *unread_module; /* of the largest site that has one */
    const char *problem;
    int64_t unread_resident;
};

struct names *names_create(struct event_base *base, void (*ready)(void *context), void *context)
{
    struct names *names = xcalloc(1, sizeof *names);

    names->lookup = lookup_create(base, ready, context);
    return names;
}

void names_destroy(struct names *names)
{
    if (names)
        lookup_destroy(names->lookup);
    free(names);
}

/* NULL for a frame that is no address in a file. */
static const struct answer *ask(struct names *names, const struct site *site,
                                const struct frame *frame)
{
    if (frame->function || !frame->module || *frame->module != '/' || frame->offset < 0)
        return NULL;
    return lookup_address(names->lookup, frame, site->kind == SITE_STATIC);
}

bool names_request(struct names *names, const struct stacks *raw)
{
    bool is_known = true;

    if (!stacks_are_sound(raw))
        return true;
    for (const struct site *site = raw->sites; site && site < raw->sites + raw->site_count; site++)
        for (size_t i = 0; i < site->frame_count; i++) {
            const struct answer *answer = ask(names, site, &raw->frames[site->frames[i].index]);

            is_known &= !answer || !answer->is_due;
        }
    return lookup_start(names->lookup) || is_known;
}

/* A name replaces the offset, so that calls on one line, and those of two builds, are equal. */
static void add_frames(struct naming *naming, const struct site *site, const struct frame *raw,
                       const struct answer *answer)
{
    if (!answer || answer->frame_count == 0)
        *XAPPEND(naming->frames, naming->frame_count) = *raw;
    for (size_t i = 0; answer && i < answer->frame_count; i++)
        *XAPPEND(naming->frames, naming->frame_count) =
            (struct frame){.function = answer->frames[i].function,
                           .file = answer->frames[i].file,
                           .line = answer->frames[i].line,
                           .module = raw->module,
                           .offset = UNKNOWN};
    if (answer && answer->problem && site->resident > naming->unread_resident) {
        naming->unread_resident = site->resident;
        naming->unread_module = raw->module;
        naming->problem = answer->problem;
    }
}

static void name_site(struct names *names, struct naming *naming, const struct stacks *raw,
                      struct site *site, struct arena *scratch)
{
    size_t first = naming->frame_count;

    if (site->frame_count == 0)
        return;
    for (size_t i = 0; i < site->frame_count; i++) {
        const struct frame *frame = &raw->frames[site->frames[i].index];

        add_frames(naming, site, frame, ask(names, site, frame));
    }
    struct frame *frames = naming->frames + first;
    site->frame_count = naming->frame_count - first;
    if (site->kind == SITE_HEAP || site->kind == SITE_MMAP)
        site->frame_count = call_stack_trim(frames, site->frame_count);
    else if (site->kind == SITE_SHARED && site->frame_count > 1)
        site->frame_count = 1 + call_stack_trim(frames + 1, site->frame_count - 1);
    naming->frame_count = first + site->frame_count;
    site->of_mpi |= call_stack_is_of_mpi(site->kind, frames, site->frame_count);
    site->frames = must(arena_alloc(scratch, site->frame_count + 1, sizeof *site->frames));
    for (size_t i = 0; i < site->frame_count; i++)
        site->frames[i].index = (int32_t)(first + i);
}

int names_resolve(struct names *names, const struct stacks *raw, struct arena *arena,
                  struct stacks *named)
{
    struct stacks expanded = *raw;
    struct naming naming = {0};
    struct arena scratch = {0};
    char *problem = NULL;

    if (!stacks_are_sound(raw))
        return -1;
    if (!names_request(names, raw))
        lookup_wait(names->lookup);
    expanded.sites = must(arena_alloc(&scratch, raw->site_count + 1, sizeof *expanded.sites));
    for (size_t i = 0; i < raw->site_count; i++) {
        expanded.sites[i] = raw->sites[i];
        name_site(names, &naming, raw, &expanded.sites[i], &scratch);
    }
    expanded.frames = naming.frames;
    expanded.frame_count = naming.frame_count;
    if (naming.problem)
        expanded.problem = problem =
            xasprintf("%s%sthere are no names from %s: %s", raw->problem ? raw->problem : "",
                      raw->problem ? "; " : "", naming.unread_module, naming.problem);
    int result = stacks_reduce(&expanded, STACKS_BOUNDS_WIDEST, arena, named);
    free(problem);
    free(naming.frames);
    arena_release(&scratch);
    return result;
}
