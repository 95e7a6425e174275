#include "collector/names/lookup.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/install.h"
#include "base/timer.h"
#include "base/words.h"
#include "collector/query.h"
#include "record/wire.h"

enum {
    SILENCE_MS = 8000, /* memprofile-names is ended if it says nothing for so long */
    WAIT_MS = 20000,
    MAX_BATCH = 4096 /* addresses on one command line */
};

struct address {
    struct {
        struct module *module;
        int64_t offset;
        int64_t is_variable;
    } key;
    struct answer answer;
};

struct module {
    struct {
        const char *path; /* both are interned */
        const char *build_id;
    } key;
    struct address **queue;
    size_t queue_count;
    size_t answered; /* the first so many of the queue */
    bool symbols_only;
    const char *problem; /* once it has one, it is not tried again */
};

struct lookup {
    struct event_base *base;
    struct event *announcement;
    void (*ready)(void *context);
    void *context;
    struct arena arena;
    struct table modules;
    struct table addresses;
    struct module **waiting; /* those with a queue */
    size_t waiting_count;
    int64_t since_us;
    bool gave_up;

    struct query query; /* to the one memprofile-names that runs at a time */
    struct module *module;
    size_t batch_end;
};

static void on_announcement(evutil_socket_t fd, short what, void *context)
{
    const struct lookup *lookup = context;

    (void)fd, (void)what;
    if (lookup->ready)
        lookup->ready(lookup->context);
}

static const char *keep(struct lookup *lookup, const char *text)
{
    return must((void *)arena_text(&lookup->arena, text));
}

static struct module *module_of(struct lookup *lookup, const struct frame *frame)
{
    struct module wanted = {
        .key = {keep(lookup, frame->module), keep(lookup, frame->build_id ? frame->build_id : "")}};
    struct module *module = table_get(&lookup->modules, &wanted.key, sizeof wanted.key);

    if (!module) {
        module = must(arena_alloc(&lookup->arena, 1, sizeof *module));
        *module = wanted;
        xtable_put(&lookup->modules, &module->key, sizeof module->key, module);
    }
    return module;
}

const struct answer *lookup_address(struct lookup *lookup, const struct frame *frame,
                                    bool is_variable)
{
    struct module *module = module_of(lookup, frame);
    struct address wanted = {{module, frame->offset, is_variable}, {.problem = module->problem}};
    struct address *address = table_get(&lookup->addresses, &wanted.key, sizeof wanted.key);

    if (address)
        return &address->answer;
    address = must(arena_alloc(&lookup->arena, 1, sizeof *address));
    *address = wanted;
    xtable_put(&lookup->addresses, &address->key, sizeof address->key, address);
    if (!module->problem) {
        address->answer.is_due = true;
        if (module->queue_count == 0)
            *XAPPEND(lookup->waiting, lookup->waiting_count) = module;
        *XAPPEND(module->queue, module->queue_count) = address;
    }
    return &address->answer;
}

static void give_up_on(struct module *module, const char *problem)
{
    module->problem = problem;
    for (; module->answered < module->queue_count; module->answered++)
        module->queue[module->answered]->answer = (struct answer){.problem = problem};
}

static int by_offset(const void *a, const void *b)
{
    int64_t left = (*(struct address *const *)a)->key.offset;
    int64_t right = (*(struct address *const *)b)->key.offset;

    return (left > right) - (left < right);
}

static void ask_about(struct lookup *lookup, struct module *module)
{
    size_t left = module->queue_count - module->answered;
    char program[PATH_MAX];
    struct words command = {0};
    struct error error;

    if (install_find_private(NAMES_FILE, program, &error) < 0) {
        give_up_on(module, keep(lookup, error.text));
        return;
    }
    array_sort(module->queue + module->answered, left, sizeof(struct address *), by_offset);
    lookup->module = module;
    lookup->batch_end = module->answered + (left < MAX_BATCH ? left : MAX_BATCH);
    words_add(&command, "%s", program);
    words_add(&command, "%s", module->key.path);
    words_add(&command, "%s", module->key.build_id);
    words_add(&command, "%" PRId64, lookup->since_us);
    words_add(&command, "%s", module->symbols_only ? NAMES_SYMBOLS : "all");
    for (size_t i = module->answered; i < lookup->batch_end; i++)
        words_add(&command, "%c%" PRIx64, module->queue[i]->key.is_variable ? NAMES_VARIABLE : '0',
                  (uint64_t)module->queue[i]->key.offset);
    lookup->query.deadline_ms = now_ms() + SILENCE_MS;
    if (query_start(&lookup->query, lookup->base, command.list, FD_SOCKET) < 0)
        give_up_on(module, "cannot start " NAMES_FILE);
    words_release(&command);
}

bool lookup_start(struct lookup *lookup)
{
    while (!lookup->query.readable && lookup->waiting_count > 0) {
        struct module *module = lookup->waiting[0];

        if (module->answered == module->queue_count) {
            free(module->queue);
            module->queue = NULL;
            module->queue_count = module->answered = 0;
            memmove(lookup->waiting, lookup->waiting + 1,
                    --lookup->waiting_count * sizeof(struct module *));
        } else if (lookup->gave_up) {
            give_up_on(module, "there was no time left to read it");
        } else {
            ask_about(lookup, module);
        }
    }
    return !lookup->query.readable;
}

/* False if the output is malformed. */
static bool take_answers(void *context)
{
    struct lookup *lookup = context;
    struct module *module = lookup->module;
    struct buffer *input = &lookup->query.output;
    size_t done = 0;

    while (input->length - done >= WIRE_FRAME_HEADER) {
        const char *message = input->data + done + WIRE_FRAME_HEADER;
        size_t length = wire_get_length((const unsigned char *)input->data + done);
        struct entry entry;

        if (length > WIRE_MAX_MESSAGE || module->answered >= lookup->batch_end)
            return false;
        if (length > input->length - done - WIRE_FRAME_HEADER)
            break;
        if (wire_decode(message, length, &lookup->arena, &entry, NULL) < 0 ||
            entry.kind != ENTRY_STACKS)
            return false;
        if (entry.stacks.problem)
            give_up_on(module, entry.stacks.problem);
        else
            module->queue[module->answered++]->answer =
                (struct answer){entry.stacks.frames, entry.stacks.frame_count, NULL, false};
        done += WIRE_FRAME_HEADER + length;
        lookup->query.deadline_ms = now_ms() + SILENCE_MS;
    }
    buffer_drop(input, done);
    return !input->failed;
}

static void on_ended(void *context, struct buffer *output, bool timed_out)
{
    struct lookup *lookup = context;
    struct module *module = lookup->module;

    (void)output;
    if (module->answered < lookup->batch_end) {
        if (module->symbols_only)
            give_up_on(module, timed_out ? "reading it took too long" : "it could not be read");
        module->symbols_only = true;
    }
    lookup_start(lookup);
    event_active(lookup->announcement, EV_TIMEOUT, 0);
}

static void abandon(struct lookup *lookup)
{
    query_cancel(&lookup->query);
    lookup->gave_up = true;
    lookup_start(lookup);
}

void lookup_wait(struct lookup *lookup)
{
    int64_t end_ms = now_ms() + WAIT_MS;

    while (!lookup_start(lookup)) {
        if (!query_wait(&lookup->query, end_ms)) {
            abandon(lookup);
            event_active(lookup->announcement, EV_TIMEOUT, 0);
        }
    }
}

struct lookup *lookup_create(struct event_base *base, void (*ready)(void *context), void *context)
{
    struct lookup *lookup = xcalloc(1, sizeof *lookup);

    lookup->base = base;
    lookup->announcement = timer_new(base, on_announcement, lookup);
    lookup->ready = ready;
    lookup->context = context;
    lookup->since_us = clock_us(CLOCK_REALTIME);
    lookup->query = (struct query){take_answers, on_ended, .context = lookup};
    return lookup;
}

void lookup_destroy(struct lookup *lookup)
{
    abandon(lookup);
    timer_free(lookup->announcement);
    table_release(&lookup->modules);
    table_release(&lookup->addresses);
    arena_release(&lookup->arena);
    free(lookup->waiting);
    free(lookup);
}
