#include "cli/load/company.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

static void *idle(void *unused)
{
    sleep_until(NEVER);
    return unused;
}

int company_start_threads(int64_t count, struct error *error)
{
    pthread_attr_t attributes;
    pthread_t thread;
    int code = 0;

    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    /* Too small for a huge page, which would add megabytes for each thread. */
    pthread_attr_setstacksize(&attributes, 256 * KIB);
    for (int64_t i = 0; i < count && code == 0; i++)
        code = pthread_create(&thread, &attributes, idle, NULL);
    pthread_attr_destroy(&attributes);
    return code ? fail(error, "cannot start a thread: %s", strerror(code)) : 0;
}

static _Noreturn void be_child(const int leash[2], const struct region *shared)
{
    char byte;

    close(leash[1]);
    /* fork does not copy the page tables of shared memory. */
    region_fill(shared, 0);
    while (read(leash[0], &byte, 1) < 0 && errno == EINTR)
        continue;
    _exit(0);
}

int company_fork(struct children *children, int64_t count, const struct region *shared,
                 struct error *error)
{
    int leash[2];

    if (pipe2(leash, O_CLOEXEC) < 0)
        return fail(error, "cannot make a pipe: %s", strerror(errno));
    *children = (struct children){.leash = leash[1]};
    for (; children->count < count; children->count++) {
        pid_t pid = fork();

        if (pid == 0)
            be_child(leash, shared);
        if (pid < 0) {
            error_set(error, "cannot fork: %s", strerror(errno));
            break;
        }
    }
    close(leash[0]);
    if (children->count == count)
        return 0;
    company_dismiss(children);
    return -1;
}

void company_dismiss(struct children *children)
{
    close(children->leash);
    for (; children->count > 0; children->count--)
        while (wait(NULL) < 0 && errno == EINTR)
            continue;
}
