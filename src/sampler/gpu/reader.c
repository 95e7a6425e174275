#include "sampler/gpu/reader.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/install.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "proc/gpu/presence.h"
#include "record/wire.h"

enum {
    PERIOD_MS = 1000,
    WAIT_MS = 500,
    FIRST_WAIT_MS = 1000, /* the helper may still be starting */
    GLANCE_MS = 100,
    LATE_MS = 3000,     /* the last figures no longer stand for the present */
    GIVE_UP_MS = 60000, /* a new helper may have more luck */
    FIRST_REST_MS = 1000,
    LONGEST_REST_MS = 300000,
};

struct gpu_reader {
    struct local_node *local;
    int events;
    gpu_listener *listen;
    void *context;
    int socket; /* -1 without a helper */
    pid_t pid;
    bool has_answered; /* this helper */
    int unanswered;    /* questions */
    int64_t asked_ms;
    int64_t glanced_ms;
    int64_t silent_since_ms; /* while there are any */
    bool is_late;
    bool is_dismissed;
    int64_t start_ms; /* the earliest for another helper */
    int64_t rest_ms;
    int64_t earlier_cpu_us; /* of the helpers before this one */
    struct arena arena;     /* of `use` */
    struct gpu_use use;
};

struct gpu_reader *gpu_reader_create(struct local_node *local, int events, gpu_listener *listen,
                                     void *context)
{
    const struct sampling *sampling = &local->setup.sampling;
    bool is_wanted = sampling->gpu && !local->setup.root &&
                     (sampling->gpu_required || gpu_is_present(&local->fs));
    struct gpu_reader *reader =
        is_wanted ? arena_alloc(&local->rank_list.arena, 1, sizeof *reader) : NULL;

    if (reader)
        *reader = (struct gpu_reader){local,   events,       listen,
                                      context, .socket = -1, .rest_ms = FIRST_REST_MS};
    return reader;
}

/* A launcher's daemon reaps all its children, and may have given the pid to a rank since. */
static void reap(struct gpu_reader *reader)
{
    if (reader->pid && reader->local->rank_list.daemon.pid != getpid())
        waitpid(reader->pid, NULL, WNOHANG);
    reader->pid = 0;
}

/* Closing is not enough while a child that the daemon is forking holds a copy. */
static void hang_up(struct gpu_reader *reader)
{
    if (reader->socket < 0)
        return;
    epoll_ctl(reader->events, EPOLL_CTL_DEL, reader->socket, NULL);
    shutdown(reader->socket, SHUT_RDWR);
    close(reader->socket);
    reader->socket = -1;
}

void gpu_reader_destroy(struct gpu_reader *reader)
{
    if (!reader)
        return;
    hang_up(reader);
    arena_release(&reader->arena);
}

static void tell(const struct gpu_reader *reader)
{
    if (reader->listen)
        reader->listen(reader->context, &reader->use);
}

static void report(struct gpu_reader *reader, const char *problem)
{
    arena_release(&reader->arena);
    reader->use = (struct gpu_use){.problem = arena_text(&reader->arena, problem)};
    tell(reader);
}

static void lose_helper(struct gpu_reader *reader, const char *problem)
{
    hang_up(reader);
    reader->unanswered = 0;
    reader->has_answered = reader->is_late = reader->is_dismissed = false;
    reader->earlier_cpu_us = reader->local->helper_cpu_us;
    reader->local->helper_pss = 0;
    reader->start_ms = now_ms() + reader->rest_ms;
    reader->rest_ms = min64(2 * reader->rest_ms, LONGEST_REST_MS);
    report(reader, problem);
}

/* The rest would preload our hook into it, or make it look like a rank. */
static bool is_passed_on(const char *variable)
{
    return text_starts_with(variable, "LD_LIBRARY_PATH=") || text_starts_with(variable, "NVML_") ||
           text_starts_with(variable, "__NVML_") || text_starts_with(variable, "ASAN_OPTIONS=") ||
           text_starts_with(variable, "UBSAN_OPTIONS=");
}

int gpu_process_start(struct procfs *fs, bool is_required, pid_t *pid, struct error *error)
{
    char path[PATH_MAX];
    SCOPED(process_words) words = {0};
    struct subprocess process;

    if (install_find_for_sampler(GPU_FILE, path, error) < 0)
        return -1;
    /* A daemon's own thread may be changing `environ`. A site's sampler, whose groups differ, may
     * not read this file, but has one thread. */
    char *const *own = process_words_read(&words, fs, getpid(), "environ");
    const struct subprocess_setup setup = {
        (char *[]){path, is_required ? GPU_REQUIRED_WORD : NULL, NULL},
        own || getgid() != getegid() ? own : (char *[]){NULL},
        is_passed_on,
        .fds = {FD_PACKET_SOCKET},
        .socket_timeout_ms = GPU_TIMEOUT_MS,
        .has_own_group = true,
        .blocks_signals = true};
    subprocess_start(&process, &setup, error);
    *pid = process.pid;
    return process.fds[0];
}

static void start(struct gpu_reader *reader)
{
    struct local_node *local = reader->local;
    struct error error;

    if (reader->socket >= 0 || local->rank_list.count == 0 || now_ms() < reader->start_ms)
        return;
    reap(reader);
    reader->socket =
        gpu_process_start(&local->fs, local->setup.sampling.gpu_required, &reader->pid, &error);
    if (reader->socket < 0)
        lose_helper(reader, error.text);
    else
        epoll_ctl(reader->events, EPOLL_CTL_ADD, reader->socket,
                  &(struct epoll_event){EPOLLIN, {.ptr = reader}});
}

static bool take_answer(struct gpu_reader *reader, size_t length)
{
    arena_release(&reader->arena);
    char *message = malloc(length);
    struct entry entry;
    bool good = message && recv(reader->socket, message, length, MSG_DONTWAIT) == (ssize_t)length &&
                wire_decode(message, length, &reader->arena, &entry, NULL) == 0 &&
                entry.kind == ENTRY_GPU_ANSWER && reader->unanswered > 0;

    free(message);
    if (!good)
        return false;
    reader->use = entry.gpu_answer.use;
    reader->local->helper_pss = max64(entry.gpu_answer.own_pss, 0);
    reader->local->helper_cpu_us = reader->earlier_cpu_us + entry.gpu_answer.cpu_us;
    reader->unanswered--;
    reader->has_answered = true;
    /* Nobody knows from when a late answer is, so the next one is asked for at once. */
    if (reader->is_late)
        reader->asked_ms = 0;
    else
        tell(reader);
    reader->silent_since_ms = now_ms();
    reader->is_late &= reader->unanswered > 0;
    return true;
}

static void take_answers(struct gpu_reader *reader)
{
    while (reader->socket >= 0) {
        char first;
        ssize_t length = recv(reader->socket, &first, 1, MSG_DONTWAIT | MSG_PEEK | MSG_TRUNC);

        if (length < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        if (length <= 0 || !take_answer(reader, (size_t)length))
            lose_helper(reader, reader->is_dismissed ? GPU_SILENT
                                                     : GPU_FILE
                                    ", which asks the GPU driver, crashed or was killed");
    }
}

static bool ask(struct gpu_reader *reader)
{
    struct gpu_question question = {0};
    SCOPED(arena) arena = {0};
    SCOPED(buffer) message = {0};

    FOR_EACH_RANK (rank, &reader->local->rank_list)
        for (size_t i = 0; rank->started && i < rank->tree.count; i++) {
            struct gpu_process *slot =
                ARENA_APPEND(&arena, question.processes, question.process_count);

            message.failed |= !slot;
            if (slot)
                *slot = (struct gpu_process){rank->step, rank->number,
                                             rank->tree.members[i].identity.pid};
        }
    wire_encode(&(struct entry){ENTRY_GPU_QUESTION, .gpu_question = question}, &message);
    bool fits = !message.failed && message.length <= GPU_MAX_MESSAGE;
    bool sent =
        fits && send(reader->socket, message.data, message.length, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
    reader->asked_ms = now_ms();
    if (sent && reader->unanswered++ == 0)
        reader->silent_since_ms = reader->asked_ms;
    if (!sent)
        report(reader, fits ? "cannot reach " GPU_FILE ", which asks the GPU driver"
                            : "the ranks have too many processes to ask the GPU driver about");
    return sent;
}

int64_t gpu_reader_due(const struct gpu_reader *reader)
{
    if (!reader || reader->local->rank_list.count == 0 || reader->is_dismissed)
        return NEVER;
    if (reader->unanswered > 0)
        return reader->silent_since_ms + (reader->is_late ? GIVE_UP_MS : LATE_MS);
    bool follows = reader->listen && rank_list_sum(&reader->local->rank_list).rss > 0;
    if (reader->socket < 0)
        return follows || !reader->start_ms ? reader->start_ms : NEVER;
    return follows ? reader->asked_ms + max64(reader->local->setup.sampling.interval_ms, PERIOD_MS)
                   : NEVER;
}

void gpu_reader_run(struct gpu_reader *reader, bool is_readable)
{
    if (is_readable)
        take_answers(reader);
    if (now_ms() < gpu_reader_due(reader))
        return;
    take_answers(reader);
    if (now_ms() < gpu_reader_due(reader))
        return;
    if (reader->socket < 0) {
        start(reader);
    } else if (reader->unanswered == 0) {
        ask(reader);
    } else if (!reader->is_late) {
        reader->is_late = true;
        report(reader, GPU_SILENT);
    } else {
        /* The next starts only when this one has gone, so that stuck ones cannot pile up. */
        reader->is_dismissed = true;
        shutdown(reader->socket, SHUT_WR);
    }
}

/* False if the helper is silent. Otherwise `use` is of now, or says why there is none. */
static bool refresh(struct gpu_reader *reader, int64_t patience_ms)
{
    take_answers(reader);
    start(reader);
    int64_t deadline_ms = now_ms() + patience_ms;
    if (reader->is_dismissed || reader->is_late ||
        (reader->unanswered > 0 && now_ms() >= reader->silent_since_ms + patience_ms))
        return false;
    if (reader->socket < 0 || !ask(reader))
        return true;
    while (reader->unanswered > 0 && now_ms() < deadline_ms) {
        poll(&(struct pollfd){reader->socket, POLLIN, 0}, 1, ms_until(deadline_ms));
        take_answers(reader);
    }
    return reader->unanswered == 0;
}

static bool has_rank(const struct reading *reading, const struct gpu_share *share)
{
    for (size_t i = 0; i < reading->rank_count; i++)
        if (reading->ranks[i].rank == share->rank &&
            text_equal(reading->ranks[i].step, share->step))
            return true;
    return false;
}

static int64_t wait_for_reading_ms(const struct gpu_reader *reader)
{
    const struct local_node_setup *setup = &reader->local->setup;

    if (reader->has_answered)
        return WAIT_MS;
    /* A visitor's helper starts with the snapshot, for which no rank waits. */
    return setup->policy.is_visitor ? min64(LATE_MS, setup->sampling.timeout_ms / 2)
                                    : FIRST_WAIT_MS;
}

void gpu_reader_fill(struct gpu_reader *reader, struct reading *reading)
{
    if (!reader || reading->rank_count == 0)
        return;
    if (!refresh(reader, wait_for_reading_ms(reader))) {
        reading->gpu = (struct gpu_use){.problem = GPU_SILENT};
        return;
    }
    struct gpu_use *use = &reader->use;
    size_t kept = 0;
    for (size_t i = 0; i < use->share_count; i++)
        if (has_rank(reading, &use->shares[i]))
            use->shares[kept++] = use->shares[i];
    use->share_count = kept;
    reading->gpu = *use;
}

void gpu_reader_glance(struct gpu_reader *reader)
{
    if (reader && reader->listen && now_ms() >= reader->glanced_ms + GLANCE_MS) {
        refresh(reader, GLANCE_MS);
        reader->glanced_ms = now_ms();
    }
}
