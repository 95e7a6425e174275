#include "collector/names/names.h"

#include <inttypes.h>
#include <stdlib.h>

#include "analysis/stacks/origin.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/install.h"
#include "base/words.h"
#include "record/stacks_merge.h"
#include "record/wire.h"

enum {
    SILENCE_MS = 8000, /* the helper is ended if it says nothing for so long */
    WAIT_MS = 20000,
    MAX_BATCH = 4096 /* addresses on one command line */
};

struct module {
    struct {
        const char *path; /* both are interned */
        const char *build_id;
    } key;
    int64_t number; /* in the order in which they were met */
    bool symbols_only;
    const char *problem; /* once it has one, it is not tried again */
};

struct address {
    struct {
        struct module *module;
        int64_t offset;
        int64_t is_variable;
    } key;
    bool is_answered;
    const struct frame *frames; /* only their function, file and line count */
    size_t frame_count;
};

static const char *keep(struct names *names, const char *text)
{
    return must((void *)arena_text(&names->arena, text));
}

static struct module *module_of(struct names *names, const struct frame *frame)
{
    struct module wanted = {
        {keep(names, frame->module), keep(names, frame->build_id ? frame->build_id : "")},
        .number = (int64_t)names->modules.count};
    struct module *module = table_get(&names->modules, &wanted.key, sizeof wanted.key);

    if (!module) {
        module = must(arena_alloc(&names->arena, 1, sizeof *module));
        *module = wanted;
        xtable_put(&names->modules, &module->key, sizeof module->key, module);
    }
    return module;
}

/* A new one is queued. NULL for a frame that is no address in a file. */
static const struct address *address_of(struct names *names, const struct site *site,
                                        const struct frame *frame)
{
    if (frame->function || !frame->module || *frame->module != '/' || frame->offset < 0)
        return NULL;
    struct address wanted = {
        .key = {module_of(names, frame), frame->offset, site->kind == SITE_STATIC}};
    struct address *address = table_get(&names->addresses, &wanted.key, sizeof wanted.key);

    if (!address) {
        address = must(arena_alloc(&names->arena, 1, sizeof *address));
        *address = wanted;
        xtable_put(&names->addresses, &address->key, sizeof address->key, address);
        *XAPPEND(names->queue, names->queue_count) = address;
    }
    return address;
}

static bool is_due(const struct address *address)
{
    return address && !address->is_answered && !address->key.module->problem;
}

/* False ends the helper. */
static bool take_answers(void *context)
{
    struct names *names = context;
    struct buffer *output = &names->query.output;
    struct wire_frames frames = {.rest = output->data, .left = output->length};
    struct entry entry;

    while (wire_next_frame(&frames)) {
        if (names->answered == names->batch_end ||
            wire_decode(frames.message, frames.length, &names->arena, &entry, NULL) < 0 ||
            entry.kind != ENTRY_STACKS)
            return false;
        struct address *address = names->queue[names->answered++];

        if (entry.stacks.problem) {
            address->key.module->problem = entry.stacks.problem;
            return false;
        }
        address->is_answered = true;
        address->frames = entry.stacks.frames;
        address->frame_count = entry.stacks.frame_count;
        names->query.deadline_ms = now_ms() + SILENCE_MS;
    }
    buffer_drop(output, output->length - frames.left);
    return !output->failed;
}

static void ask_next(struct names *names);

static void on_ended(void *context, struct buffer *output, bool timed_out)
{
    struct names *names = context;
    struct module *module = names->queue[0]->key.module;

    (void)output;
    if (names->answered < names->batch_end && !module->problem) {
        if (module->symbols_only)
            module->problem = timed_out ? "reading it took too long" : "it could not be read";
        module->symbols_only = true;
    }
    ask_next(names);
    if (names->ready)
        names->ready(names->context);
}

/* Start the helper on the module that is first in the queue, or give that a problem. */
static void ask(struct names *names)
{
    struct module *module = names->queue[0]->key.module;
    char program[PATH_MAX];
    SCOPED(words) command = {0};
    struct error error;

    if (install_find_private(NAMES_FILE, program, &error) < 0) {
        module->problem = keep(names, error.text);
        return;
    }
    words_add(&command, "%s", program);
    words_add(&command, "%s", module->key.path);
    words_add(&command, "%s", module->key.build_id);
    words_add(&command, "%" PRId64, names->since_us);
    words_add(&command, "%s", module->symbols_only ? NAMES_SYMBOLS : "all");
    names->answered = names->batch_end = 0;
    while (names->batch_end < names->queue_count && names->batch_end < MAX_BATCH &&
           names->queue[names->batch_end]->key.module == module) {
        const struct address *address = names->queue[names->batch_end++];

        words_add(&command, "%c%" PRIx64, address->key.is_variable ? NAMES_VARIABLE : '0',
                  (uint64_t)address->key.offset);
    }
    names->query =
        (struct query){take_answers, on_ended, names, .deadline_ms = now_ms() + SILENCE_MS};
    if (query_start(&names->query, names->base, command.list, FD_SOCKET) < 0)
        module->problem = "cannot start " NAMES_FILE;
}

static int by_module_and_offset(const void *left, const void *right)
{
    const struct address *a = *(struct address *const *)left, *b = *(struct address *const *)right;
    int order = compare64(a->key.module->number, b->key.module->number);

    return order ? order : compare64(a->key.offset, b->key.offset);
}

/* Afterwards the helper runs, or nothing is due. */
static void ask_next(struct names *names)
{
    while (!names->query.readable) {
        size_t due = 0;

        for (size_t i = 0; i < names->queue_count; i++)
            if (is_due(names->queue[i]))
                names->queue[due++] = names->queue[i];
        names->queue_count = due;
        if (due == 0)
            return;
        array_sort(names->queue, due, sizeof(struct address *), by_module_and_offset);
        ask(names);
    }
}

bool names_request(struct names *names, const struct stacks *raw)
{
    bool is_known = true;

    for (size_t i = 0; i < raw->site_count; i++)
        for (size_t depth = 0; depth < raw->sites[i].frame_count; depth++)
            is_known &=
                !is_due(address_of(names, &raw->sites[i], site_frame(raw, &raw->sites[i], depth)));
    ask_next(names);
    return is_known || !names->query.readable;
}

void names_wait(struct names *names)
{
    int64_t end_ms = now_ms() + WAIT_MS;

    names->ready = NULL;
    while (names->query.readable && query_wait(&names->query, end_ms))
        continue;
    query_cancel(&names->query);
    for (size_t i = 0; i < names->queue_count; i++)
        if (is_due(names->queue[i]))
            names->queue[i]->key.module->problem = "there was no time left to read it";
}

void names_release(struct names *names)
{
    query_cancel(&names->query);
    table_release(&names->modules);
    table_release(&names->addresses);
    arena_release(&names->arena);
    free(names->queue);
}

/* Appends the site's frames to those of `named`. Returns a module of it that could not be read, or
 * NULL. A name replaces the offset, so that calls on one line, and those of two builds, are equal.
 */
static const struct module *add_frames(struct names *names, const struct stacks *raw,
                                       const struct site *site, struct stacks *named)
{
    const struct module *unread = NULL;

    for (size_t depth = 0; depth < site->frame_count; depth++) {
        const struct frame *frame = site_frame(raw, site, depth);
        const struct address *address = address_of(names, site, frame);

        if (!address || address->frame_count == 0)
            *XAPPEND(named->frames, named->frame_count) = *frame;
        for (size_t i = 0; address && i < address->frame_count; i++)
            *XAPPEND(named->frames, named->frame_count) =
                (struct frame){address->frames[i].function, address->frames[i].file,
                               address->frames[i].line, frame->module, .offset = UNKNOWN};
        if (!unread && address && !address->is_answered)
            unread = address->key.module;
    }
    return unread;
}

void names_resolve(struct names *names, struct stacks *stacks, struct arena *arena)
{
    struct stacks named = *stacks;
    char *problem = NULL;

    named.frames = NULL;
    named.frame_count = 0;
    for (size_t i = 0; i < named.site_count; i++) {
        struct site *site = &named.sites[i];
        size_t first = named.frame_count;
        const struct module *unread = add_frames(names, stacks, site, &named);

        if (unread && !problem) /* the largest site comes first */
            named.problem = problem =
                xasprintf("%s%sthere are no names from %s: %s", named.problem ? named.problem : "",
                          named.problem ? "; " : "", unread->key.path, unread->problem);
        if (site->frame_count == 0)
            continue;
        struct frame *frames = named.frames + first;
        site->frame_count = named.frame_count - first;
        if (site->kind == SITE_HEAP || site->kind == SITE_MMAP)
            site->frame_count = call_stack_trim(frames, site->frame_count);
        else if (site->kind == SITE_SHARED && site->frame_count > 1)
            site->frame_count = 1 + call_stack_trim(frames + 1, site->frame_count - 1);
        named.frame_count = first + site->frame_count;
        site->of_mpi |= call_stack_is_of_mpi(site->kind, frames, site->frame_count);
        site->frames = must(arena_alloc(arena, site->frame_count, sizeof *site->frames));
        for (size_t depth = 0; depth < site->frame_count; depth++)
            site->frames[depth].index = (int32_t)(first + depth);
    }
    if (stacks_reduce(&named, STACKS_BOUNDS_WIDEST, arena, stacks) < 0)
        out_of_memory();
    free(problem);
    free(named.frames);
}
