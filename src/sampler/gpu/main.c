/* memprofile-gpu: asks a host's GPU drivers on behalf of its sampler. See reader.h. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/subprocess.h"
#include "proc/gpu/inventory.h"
#include "proc/gpu/presence.h"
#include "proc/process.h"
#include "rank/rank_protocol.h"
#include "record/reading.h"
#include "record/wire.h"
#include "sampler/gpu/reader.h"

/* NVIDIA GPUs that a rank has and memprofile-gpu is denied, as when Slurm confines each task to its
 * own. The hook starts a second memprofile-gpu within such a rank's confines, with a listening
 * socket. That one loads nothing until the first connects, and then answers it as it would a
 * sampler. */

enum {
    LISTENER_FD = 3,
    CHECK_MS = 1000
};

/* By the first GPU that each is allowed. */
static struct helper {
    int socket; /* 0 without one */
    enum {
        HELPER_IDLE,
        HELPER_ASKED,
        HELPER_ANSWERED
    } state;
    struct gpu_answer answer; /* its `use` is in the inventory's arena */
} helpers[MAX_NVIDIA_MINORS];

/* In the second: make the first one's connection our standard input. False if `daemon` ends first.
 */
static bool confined_await_caller(pid_t daemon)
{
    descriptors_close_from(LISTENER_FD + 1);
    while (chdir("/") == 0 && (kill(daemon, 0) == 0 || errno == EPERM)) {
        poll(&(struct pollfd){LISTENER_FD, POLLIN, 0}, 1, CHECK_MS);
        int caller = accept4(LISTENER_FD, NULL, NULL, SOCK_CLOEXEC);

        if (caller >= 0 && rank_socket_peer(caller) >= 0)
            return dup2(caller, STDIN_FILENO) >= 0;
        if (caller >= 0)
            close(caller);
    }
    return false;
}

static struct helper *find_helper(struct inventory *inventory, size_t process, const char *path)
{
    int64_t own = min64(nvml_minor_of_file(path), MAX_NVIDIA_MINORS - 1);
    char name[SOCKET_NAME_SIZE];
    struct identity rank;

    if (process_identify(inventory->fs, inventory->processes[inventory->leaders[process]].pid,
                         &rank) < 0)
        return NULL;
    for (int minor = (int)own; minor >= 0; minor--) {
        rank_socket_name_of_gpu(rank.parent, minor, name);
        if (helpers[minor].socket <= 0)
            helpers[minor].socket = rank_socket_connect(name);
        if (helpers[minor].socket > 0)
            return &helpers[minor];
    }
    return NULL;
}

static bool send_entry(int socket, struct entry entry)
{
    SCOPED(buffer) message = {0};

    wire_encode(&entry, &message);
    return !message.failed && message.length <= GPU_MAX_MESSAGE &&
           send(socket, message.data, message.length, MSG_NOSIGNAL) > 0;
}

/* Wait for an entry of this kind. */
static bool receive(int socket, enum entry_kind kind, struct arena *arena, struct entry *entry)
{
    static char message[GPU_MAX_MESSAGE];

    poll(&(struct pollfd){socket, POLLIN, 0}, 1, -1);
    ssize_t length = TEMP_FAILURE_RETRY(recv(socket, message, sizeof message, 0));
    return length > 0 && wire_decode(message, (size_t)length, arena, entry, NULL) == 0 &&
           entry->kind == kind;
}

static void ask(const struct inventory *inventory, struct helper *helper)
{
    struct gpu_question question = {(struct gpu_process *)inventory->processes,
                                    inventory->process_count};

    if (send_entry(helper->socket, (struct entry){ENTRY_GPU_QUESTION, .gpu_question = question}))
        helper->state = HELPER_ASKED;
}

static void add_device(struct inventory *inventory, const struct gpu_use *use,
                       const struct gpu_device *seen)
{
    struct inventory_device *device = inventory_enter(inventory, seen->id, seen->name);

    if (!device)
        return;
    device->is_denied = false;
    device->device.memory = seen->memory;
    device->device.used = seen->used;
    for (size_t i = 0; i < inventory->process_count; i++) {
        const struct gpu_process *process = &inventory->processes[i];

        for (const struct gpu_share *share = use->shares; share < use->shares + use->share_count;
             share++)
            if (share->device == seen->id && share->rank == process->rank &&
                text_equal(share->step, process->step))
                *inventory_holding(inventory, device, i) =
                    (struct holding){.listed = share->bytes, .problem = seen->problem};
    }
}

/* A driver that hangs there holds us up, as it would here. */
static void take_answer(struct inventory *inventory, struct helper *helper)
{
    const struct gpu_use *use = &helper->answer.use;
    struct entry entry;

    helper->state = HELPER_IDLE;
    if (!receive(helper->socket, ENTRY_GPU_ANSWER, inventory->arena, &entry) ||
        entry.gpu_answer.use.device_count == 0)
        return;
    helper->state = HELPER_ANSWERED;
    helper->answer = entry.gpu_answer;
    for (size_t i = 0; i < use->device_count; i++)
        if (!text_starts_with(use->devices[i].id, "nvidia"))
            add_device(inventory, use, &use->devices[i]);
}

/* A GPU that a helper is denied too is in its answer under the name of its file. */
static bool has_read(struct inventory *inventory, struct helper *helper, const char *file)
{
    if (helper->state == HELPER_ASKED)
        take_answer(inventory, helper);
    for (size_t i = 0; helper->state == HELPER_ANSWERED && i < helper->answer.use.device_count; i++)
        if (text_equal(helper->answer.use.devices[i].id, file))
            return false;
    return helper->state == HELPER_ANSWERED;
}

static void visit_denied(struct inventory *inventory, size_t process, bool may_ask, bool is_asking)
{
    const struct device_files *files = inventory_files(inventory, process);

    for (size_t i = 0; i < files->count; i++) {
        const char *path = files->all[i].path;
        struct inventory_device *device;

        if ((nvml_minor_of_file(path) == UNKNOWN && !text_starts_with(path, "/dev/nvidia-caps/")) ||
            procfs_allows(inventory->fs, path, R_OK))
            continue;
        struct helper *helper = may_ask ? find_helper(inventory, process, path) : NULL;
        if (is_asking && helper && helper->state == HELPER_IDLE)
            ask(inventory, helper);
        if (!is_asking && !(helper && has_read(inventory, helper, text_basename(path))) &&
            (device = inventory_enter(inventory, text_basename(path), NULL)))
            inventory_doubt(inventory, device, process,
                            "a rank has a GPU that memprofile's own process is denied");
    }
}

/* Add those GPUs to the inventory, or else make their ranks unknown.
 *
 * All are asked before any is awaited, as each may have to start NVML. */
static void confined_read(struct inventory *inventory, bool may_ask)
{
    for (size_t i = 0; may_ask && i < inventory->process_count; i++)
        visit_denied(inventory, i, may_ask, true);
    for (size_t i = 0; i < inventory->process_count; i++)
        visit_denied(inventory, i, may_ask, false);
    for (struct helper *helper = helpers; helper < helpers + COUNT_OF(helpers); helper++) {
        if (helper->state == HELPER_ASKED)
            take_answer(inventory, helper);
        helper->state = HELPER_IDLE;
    }
}

enum {
    OWN_WALK_PERIOD = 16 /* answers */
};

/* The other thread may be stuck in a driver. */
static void *leave_with_sampler(void *unused)
{
    (void)unused;
    while (poll(&(struct pollfd){STDIN_FILENO, POLLRDHUP, 0}, 1, -1) <= 0)
        continue;
    _exit(0);
}

static void answer_question(struct inventory *inventory, bool is_required, bool is_confined,
                            int64_t own_pss)
{
    bool has_nvidia = gpu_has_nvidia_driver(inventory->fs);
    const char *problem = has_nvidia || is_required ? nvml_start() : NULL;

    if ((has_nvidia || is_required) && !problem && nvml_read(inventory))
        confined_read(inventory, !is_confined);
    /* A job that asked for no GPU is often denied them all, and need not hear of that. */
    if (has_nvidia && !is_required && (problem || inventory->problem) &&
        !nvml_may_be_in_use(inventory))
        problem = inventory->problem = NULL;
    drm_read(inventory);
    kfd_read(inventory);
    struct gpu_answer answer = {inventory_conclude(inventory), own_pss,
                                clock_us(CLOCK_PROCESS_CPUTIME_ID)};
    for (size_t i = 0; i < COUNT_OF(helpers); i++) {
        answer.own_pss = sum_known(answer.own_pss, helpers[i].answer.own_pss);
        answer.cpu_us = sum_known(answer.cpu_us, helpers[i].answer.cpu_us);
    }
    if (problem && (has_nvidia || !gpu_use_exists(&answer.use)))
        answer.use = (struct gpu_use){.problem = problem};
    else if (is_required && !gpu_use_exists(&answer.use))
        answer.use.problem = "the drivers show no GPU";
    if (!send_entry(STDIN_FILENO, (struct entry){ENTRY_GPU_ANSWER, .gpu_answer = answer})) {
        answer.use = (struct gpu_use){.problem = "there are too many ranks and GPUs to list"};
        send_entry(STDIN_FILENO, (struct entry){ENTRY_GPU_ANSWER, .gpu_answer = answer});
    }
}

int main(int argc, char **argv)
{
    bool is_required = argc > 1 && strcmp(argv[1], GPU_REQUIRED_WORD) == 0;
    int64_t daemon = procfs_number(argc > 1 ? argv[1] : NULL); /* from the hook */
    struct procfs fs = {0};
    struct walk own = {.pss = UNKNOWN};
    pthread_t thread;
    struct arena arena = {0};
    struct entry entry;

    signals_ignore_all();
    if (daemon == UNKNOWN)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    else if (!confined_await_caller((pid_t)daemon))
        return 0;
    descriptors_close_from(STDERR_FILENO + 1);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (pthread_create(&thread, NULL, leave_with_sampler, NULL) != 0)
        return 1;
    /* That can take seconds, which are better spent before the first question. */
    if (is_required || gpu_has_nvidia_driver(&fs))
        nvml_start();
    for (size_t i = 0; receive(STDIN_FILENO, ENTRY_GPU_QUESTION, &arena, &entry); i++) {
        const struct gpu_question *question = &entry.gpu_question;

        if (i % OWN_WALK_PERIOD == 0 && process_walk(&fs, getpid(), &own) < 0)
            own.pss = UNKNOWN;
        answer_question(inventory_create(&fs, question->processes, question->process_count, &arena),
                        is_required, daemon != UNKNOWN, own.pss);
        arena_release(&arena);
    }
    /* A driver's exit handlers may hang too. */
    _exit(0);
}
