#include "collector/names/lookup.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/install.h"
#include "base/timer.h"
#include "collector/side_process.h"
#include "record/wire.h"

enum {
    SILENCE_MS = 8000, /* a helper that says nothing for so long is ended */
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

    /* The helper that runs, if `readable` is not NULL. */
    struct event *readable;
    pid_t pid;
    struct module *module;
    size_t batch_end;
    int64_t deadline_ms;
    struct buffer input;
};

static void on_readable(evutil_socket_t fd, short what, void *context);

static void on_announcement(evutil_socket_t fd, short what, void *context)
{
    const struct lookup *lookup = context;

    (void)fd, (void)what;
    if (lookup->ready)
        lookup->ready(lookup->context);
}

struct lookup *lookup_create(struct event_base *base, void (*ready)(void *context), void *context)
{
    struct lookup *lookup = xcalloc(1, sizeof *lookup);

    lookup->base = base;
    lookup->announcement = timer_new(base, on_announcement, lookup);
    lookup->ready = ready;
    lookup->context = context;
    lookup->since_us = clock_us(CLOCK_REALTIME);
    return lookup;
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

static pid_t spawn(const struct lookup *lookup, const char *helper, int output)
{
    const struct module *module = lookup->module;
    size_t count = HELPER_ADDRESSES + lookup->batch_end - module->answered;
    char **words = xcalloc(count + 1, sizeof *words);

    words[0] = xstrdup(helper);
    words[HELPER_PATH] = xstrdup(module->key.path);
    words[HELPER_BUILD_ID] = xstrdup(module->key.build_id);
    words[HELPER_SINCE_US] = xasprintf("%" PRId64, lookup->since_us);
    words[HELPER_DEPTH] = xstrdup(module->symbols_only ? HELPER_SYMBOLS : "all");
    for (size_t i = HELPER_ADDRESSES; i < count; i++) {
        const struct address *address = module->queue[module->answered + i - HELPER_ADDRESSES];

        words[i] = xasprintf("%c%" PRIx64, address->key.is_variable ? HELPER_VARIABLE : '0',
                             (uint64_t)address->key.offset);
    }
    pid_t pid = side_process_start((const char *const *)words, output);
    for (size_t i = 0; i < count; i++)
        free(words[i]);
    free(words);
    return pid;
}

static void start_helper(struct lookup *lookup, struct module *module)
{
    size_t left = module->queue_count - module->answered;
    char helper[PATH_MAX];
    struct error error;
    int ends[2];

    if (install_find_private(HELPER_FILE, helper, &error) < 0) {
        give_up_on(module, keep(lookup, error.text));
        return;
    }
    array_sort(module->queue + module->answered, left, sizeof(struct address *), by_offset);
    lookup->module = module;
    lookup->batch_end = module->answered + (left < MAX_BATCH ? left : MAX_BATCH);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0) {
        lookup->pid = spawn(lookup, helper, ends[1]);
        close(ends[1]);
        if (lookup->pid) {
            lookup->readable = must(event_new(lookup->base, ends[0], EV_READ, on_readable, lookup));
            lookup->deadline_ms = now_ms() + SILENCE_MS;
            timer_start(lookup->readable, SILENCE_MS);
            return;
        }
        close(ends[0]);
    }
    give_up_on(module, "cannot start " HELPER_FILE);
}

static void stop_helper(struct lookup *lookup, bool has_closed)
{
    int fd = event_get_fd(lookup->readable);

    event_free(lookup->readable);
    lookup->readable = NULL;
    close(fd);
    side_process_stop(lookup->pid, has_closed);
    buffer_release(&lookup->input);
}

bool lookup_start(struct lookup *lookup)
{
    while (!lookup->readable && lookup->waiting_count > 0) {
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
            start_helper(lookup, module);
        }
    }
    return !lookup->readable;
}

/* False if the helper talks nonsense. */
static bool take_answers(struct lookup *lookup)
{
    struct module *module = lookup->module;
    struct buffer *input = &lookup->input;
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
        lookup->deadline_ms = now_ms() + SILENCE_MS;
    }
    buffer_drop(input, done);
    return !input->failed;
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    struct lookup *lookup = context;
    struct module *module = lookup->module;
    char chunk[16384];
    ssize_t length = recv(fd, chunk, sizeof chunk, MSG_DONTWAIT);

    (void)what;
    if (length > 0)
        buffer_add(&lookup->input, chunk, (size_t)length);
    if (length > 0 ? take_answers(lookup) : length < 0 && now_ms() < lookup->deadline_ms) {
        timer_start(lookup->readable, lookup->deadline_ms - now_ms());
        return;
    }
    stop_helper(lookup, length == 0);
    if (module->answered < lookup->batch_end) {
        if (module->symbols_only)
            give_up_on(module, length < 0 ? "reading it took too long" : "it could not be read");
        module->symbols_only = true;
    }
    lookup_start(lookup);
    event_active(lookup->announcement, EV_TIMEOUT, 0);
}

static void abandon(struct lookup *lookup)
{
    if (lookup->readable)
        stop_helper(lookup, false);
    lookup->gave_up = true;
    lookup_start(lookup);
}

void lookup_wait(struct lookup *lookup)
{
    int64_t end_ms = now_ms() + WAIT_MS;

    while (!lookup_start(lookup)) {
        int fd = event_get_fd(lookup->readable);

        if (now_ms() >= end_ms) {
            abandon(lookup);
            event_active(lookup->announcement, EV_TIMEOUT, 0);
            return;
        }
        poll(&(struct pollfd){fd, POLLIN, 0}, 1, ms_until(min64(end_ms, lookup->deadline_ms)));
        on_readable(fd, EV_READ, lookup);
    }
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
