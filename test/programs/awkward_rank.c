/* awkward_rank KIND STATUS: a rank for the launches benchmark. It is one of these, and then exits:
 *
 *     init    it waits until it has no child, as the first process of a container does
 *     stack   it allocates in a coroutine that has 2 KiB of stack to spare
 *     marks   it sets a mark in each of 100,000 steps
 *
 * Built with BARE, it needs no library of ours and nothing that musl lacks. */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#ifndef BARE
#include <memprofile.h>
#include <sys/mman.h>
#include <ucontext.h>

enum {
    GUARD = 64 << 10,
    STACK = 16 << 10
};

static void *volatile block;

static void allocate(void)
{
    volatile char frame[STACK - 2048];

    frame[0] = 1;
    block = malloc(8 << 20);
    frame[1] = frame[0];
}

static void run_coroutine(void)
{
    static ucontext_t caller;
    static ucontext_t coroutine;
    char *area = mmap(NULL, GUARD + STACK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (area == MAP_FAILED || mprotect(area + GUARD, STACK, PROT_READ | PROT_WRITE) < 0)
        abort();
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = area + GUARD, .ss_size = STACK};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, allocate, 0);
    swapcontext(&caller, &coroutine);
}
#endif

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    while (strcmp(argv[1], "init") == 0 && wait(NULL) > 0)
        continue;
#ifndef BARE
    if (strcmp(argv[1], "stack") == 0)
        run_coroutine();
    for (int step = 0; strcmp(argv[1], "marks") == 0 && step < 100000; step++)
        memprofile_mark("step");
#endif
    return (int)strtol(argv[2], NULL, 10);
}
