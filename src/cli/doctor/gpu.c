#include "cli/doctor/gpu.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "proc/gpu/presence.h"
#include "record/wire.h"
#include "sampler/gpu/reader.h"

static int ask(struct procfs *fs, struct arena *arena, struct entry *answer, struct error *error)
{
    struct buffer question = {0};
    pid_t pid;
    int socket = gpu_process_start(fs, true, &pid, error);
    ssize_t length = 0;

    if (socket < 0)
        return -1;
    char *message = xcalloc(GPU_MAX_MESSAGE, 1);
    wire_encode(&(struct entry){.kind = ENTRY_GPU_QUESTION}, &question);
    if (send(socket, question.data, question.length, MSG_NOSIGNAL) > 0)
        length = recv(socket, message, GPU_MAX_MESSAGE, 0);
    int status = length > 0 ? wire_decode(message, (size_t)length, arena, answer, error)
                            : fail(error, "the driver did not answer");
    close(socket);
    free(message);
    buffer_release(&question);
    return status;
}

void doctor_check_gpus(struct verdict *verdict)
{
    struct procfs fs = {0};
    struct arena arena = {0};
    struct settings settings;
    struct entry answer = {0};
    struct error error;
    const struct gpu_use *use = &answer.gpu_answer.use;

    if (settings_load(&settings, NULL, &error) == 0 && settings.sampling.gpu &&
        (settings.sampling.gpu_required || gpu_is_present(&fs))) {
        const char *problem = ask(&fs, &arena, &answer, &error) < 0 ? error.text : use->problem;

        if (problem)
            verdict_add(verdict, GRADE_NOTE, "GPU memory cannot be read on this host: %s", problem);
        for (size_t i = 0; !problem && i < use->device_count; i++)
            verdict_add(verdict, GRADE_OK, "GPU %s: %s", use->devices[i].id,
                        use->devices[i].name ? use->devices[i].name : "(no name)");
    }
    arena_release(&arena);
    procfs_release(&fs);
}
