/* memprofile-gpu: asks a host's GPU drivers on behalf of its sampler. See reader.h. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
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
#include "record/reading.h"
#include "record/wire.h"
#include "sampler/gpu/confined.h"
#include "sampler/gpu/reader.h"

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

static bool send_answer(const struct gpu_answer *answer)
{
    struct buffer message = {0};

    wire_encode(&(struct entry){ENTRY_GPU_ANSWER, .gpu_answer = *answer}, &message);
    bool sent = !message.failed && message.length <= GPU_MAX_MESSAGE &&
                send(STDIN_FILENO, message.data, message.length, MSG_NOSIGNAL) > 0;
    buffer_release(&message);
    return sent;
}

static void answer_question(struct procfs *fs, const struct gpu_question *question,
                            bool is_required, bool is_confined, int64_t own_pss)
{
    struct inventory *inventory =
        inventory_create(fs, question->processes, question->process_count);
    bool has_nvidia = gpu_has_nvidia_driver(fs);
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
    confined_add_cost(&answer);
    if (problem && (has_nvidia || !gpu_use_exists(&answer.use)))
        answer.use = (struct gpu_use){.problem = problem};
    else if (is_required && !gpu_use_exists(&answer.use))
        answer.use.problem = "the drivers show no GPU";
    if (!send_answer(&answer)) {
        answer.use = (struct gpu_use){.problem = "there are too many ranks and GPUs to list"};
        send_answer(&answer);
    }
    inventory_destroy(inventory);
}

int main(int argc, char **argv)
{
    static char message[GPU_MAX_MESSAGE];
    bool is_required = argc > 1 && strcmp(argv[1], GPU_REQUIRED_WORD) == 0;
    int64_t daemon = argc > 1 ? procfs_number(argv[1]) : UNKNOWN; /* from the hook */
    struct procfs fs = {0};
    struct walk own = {.pss = UNKNOWN};
    pthread_t thread;
    ssize_t length;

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
    for (size_t i = 0;
         (length = TEMP_FAILURE_RETRY(recv(STDIN_FILENO, message, sizeof message, 0))) > 0; i++) {
        struct arena arena = {0};
        struct entry entry;

        if (wire_decode(message, (size_t)length, &arena, &entry, NULL) < 0 ||
            entry.kind != ENTRY_GPU_QUESTION)
            break;
        if (i % OWN_WALK_PERIOD == 0 && process_walk(&fs, getpid(), &own) < 0)
            own.pss = UNKNOWN;
        answer_question(&fs, &entry.gpu_question, is_required, daemon != UNKNOWN, own.pss);
        arena_release(&arena);
    }
    /* A driver's exit handlers may hang too. */
    _exit(0);
}
