/* cases NAME...: allocates in ways that are hard on libmemprofile-stacks.so, and checks its table.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <limits.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "own_table.h"
#include "rank/allocations/table.h"

static void *volatile kept;
static volatile size_t too_much = SIZE_MAX / 2;

static char *map(void *at, size_t size)
{
    char *start = mmap(at, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);

    CHECK(start != MAP_FAILED);
    return start;
}

SITE void large_blocks(void)
{
    void *blocks[] = {malloc(MIB),
                      calloc(2, MIB),
                      realloc(malloc(9), MIB),
                      memalign(64, MIB),
                      valloc(MIB),
                      aligned_alloc(64, MIB),
                      NULL};

    CHECK(posix_memalign(&blocks[6], 64, MIB) == 0);
    CHECK(held_by(__func__) / MIB == 8);
    blocks[0] = realloc(blocks[0], 5 * MIB);
    CHECK(!realloc(blocks[1], too_much) && !calloc(too_much, 4));
    for (long size = MIB; size <= 2 * MIB; size += 16)
        blocks[2] = realloc(blocks[2], (size_t)size);
    CHECK(labs(held_by(__func__) - 13 * MIB) < MIB / 2);
    errno = EDOM;
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
        free(blocks[i]);
    free(malloc(MIB));
    CHECK(errno == EDOM);
    CHECK(held_by(__func__) < MIB / 2);
}

SITE void keep_small(void **slot, size_t size)
{
    *slot = malloc(size);
}

/* Six deviations are missed about once in a million runs. */
SITE void small_blocks(void)
{
    enum {
        COUNT = 1600000,
        SIZE = 200
    };
    void **blocks = malloc(COUNT * sizeof *blocks);

    for (int i = 0; i < COUNT; i++) {
        keep_small(&blocks[i], SIZE);
        free(malloc(100));
    }
    long held = held_by("keep_small");
    printf("%ld +/- %ld of %d\n", held, held_error(), COUNT * SIZE);
    CHECK(labs(held - COUNT * SIZE) < 6 * held_error() && held_error() < held / 4);
    for (int i = 0; i < COUNT; i++)
        free(blocks[i]);
    free(blocks);
    CHECK(held_by("keep_small") == 0);
}

SITE void mappings(void)
{
    own_table();
    char *start = map(NULL, 16 * MIB);

    CHECK(held_by(__func__) == 16 * MIB);
    CHECK(munmap(start + 1, MIB) < 0 && errno == EINVAL && held_by(__func__) == 16 * MIB);
    munmap(start, MIB);
    munmap(start + 15 * MIB, MIB);
    munmap(start + 4 * MIB, 2 * MIB - 1);
    CHECK(held_by(__func__) == 12 * MIB);
    map(start + 3 * MIB, 2 * MIB);
    CHECK(held_by(__func__) == 13 * MIB);
    CHECK(mremap(start + MIB, MIB, 2 * MIB, 0) == MAP_FAILED && held_by(__func__) == 13 * MIB);
    char *moved = mremap(start + 6 * MIB, 9 * MIB, 30 * MIB, MREMAP_MAYMOVE);
    CHECK(held_by(__func__) == 34 * MIB);
    munmap(moved, 30 * MIB);
    munmap(start + MIB, 4 * MIB);
    CHECK(held_by(__func__) == 0);
}

static void child_succeeds(pid_t child)
{
    int status;

    CHECK(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0);
}

SITE void children(void)
{
    void *block = malloc(4 * MIB);
    pid_t child = fork();

    if (child == 0) {
        CHECK(held_by(__func__) / MIB == 4);
        free(block);
        kept = malloc(7 * MIB);
        CHECK(held_by(__func__) / MIB == 7);
        _exit(0);
    }
    child_succeeds(child);
    /* No handler runs for these two. */
    child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        free(block);
        kept = malloc(7 * MIB);
        _exit(0);
    }
    child_succeeds(child);
    child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (child == 0) {
        execl("/proc/self/exe", "cases", "large_blocks", NULL);
        _exit(1);
    }
    child_succeeds(child);
    CHECK(held_by(__func__) / MIB == 4);
    free(block);
}

static int stop;

/* malloc may not be called from a handler, but mmap is, by collectors of garbage. */
static void on_alarm(int number)
{
    int saved = errno;

    (void)number;
    munmap(map(NULL, MIB), MIB); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
    errno = saved;
}

SITE void *churn(void *unused)
{
    static void *shared[64];

    for (size_t i = 0; !__atomic_load_n(&stop, __ATOMIC_RELAXED); i++) {
        void *block = malloc(i % 50 ? i % 9000 : MIB);

        free(__atomic_exchange_n(&shared[i % 64], block, __ATOMIC_ACQ_REL));
    }
    for (int i = 0; i < 64; i++)
        free(__atomic_exchange_n(&shared[i], NULL, __ATOMIC_ACQ_REL));
    return unused;
}

static int allocate_under_lock(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)info, (void)size, (void)unused;
    free(malloc(MIB));
    return 1;
}

/* Threads free each other's blocks, amid signals, forks and the dynamic linker's locks. */
SITE void commotion(void)
{
    struct sigaction action = {.sa_handler = on_alarm, .sa_flags = SA_RESTART};
    pthread_t threads[3];

    sigaction(SIGALRM, &action, NULL);
    for (int i = 0; i < 3; i++)
        CHECK(pthread_create(&threads[i], NULL, churn, NULL) == 0);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    for (int i = 0; i < 20; i++) {
        void *library = dlopen("libanl.so.1", RTLD_NOW);

        CHECK(library && dlclose(library) == 0);
        dl_iterate_phdr(allocate_under_lock, NULL);
        CHECK(mlockall(0) < 0); /* even this takes the table away for a moment */
        pid_t child = fork();
        if (child == 0) {
            long before = held_by(NULL);

            kept = malloc(64 * MIB);
            _exit(held_by(NULL) - before < 63 * MIB);
        }
        child_succeeds(child);
    }
    __atomic_store_n(&stop, 1, __ATOMIC_RELAXED);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    CHECK(held_by("churn") == 0);
}

/* Every way in. The C library's own depth is in the figure too. */
SITE void allocate_every_way(void)
{
    void *block;

    for (int i = 0; i < 1000; i++)
        free(malloc(10000));
    free(realloc(calloc(1, MIB), 2 * MIB));
    free(posix_memalign(&block, 64, MIB) == 0 ? block : NULL);
    munmap(mremap(map(NULL, MIB), MIB, 2 * MIB, MREMAP_MAYMOVE), 2 * MIB);
    kept = malloc(MIB);
}

static void map_in_handler(int number)
{
    (void)number;
    kept = map(NULL, MIB);
}

enum {
    PAINT = 0x5a
};
static char painted[64 << 10];

static stack_t paint(void)
{
    return (stack_t){.ss_sp = memset(painted, PAINT, sizeof painted), .ss_size = sizeof painted};
}

static void print_depth(void)
{
    size_t untouched = 0;

    while (painted[untouched] == PAINT)
        untouched++;
    printf("%zu\n", sizeof painted - untouched);
}

static void *run_coroutine(void *unused)
{
    ucontext_t caller, coroutine;

    getcontext(&coroutine);
    coroutine.uc_stack = paint();
    coroutine.uc_link = &caller;
    makecontext(&coroutine, allocate_every_way, 0);
    swapcontext(&caller, &coroutine);
    print_depth();
    return unused;
}

/* Prints the bytes of stack that are used: by a coroutine, by one that makes a thread's first
 * calls, and by a signal handler. It runs without the library too. */
SITE void stack_depths(void)
{
    pthread_t thread;

    run_coroutine(NULL);
    CHECK(pthread_create(&thread, NULL, run_coroutine, NULL) == 0);
    pthread_join(thread, NULL);
    stack_t stack = paint();
    CHECK(sigaltstack(&stack, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = map_in_handler, .sa_flags = SA_ONSTACK},
              NULL);
    raise(SIGUSR1);
    print_depth();
}

SITE void small_stacks(void)
{
    stack_depths();
    CHECK(held_by("allocate_every_way") == 2 * MIB && held_by("stack_depths") >= MIB);
}

static long status_kib(const char *field)
{
    char text[4096] = "";
    FILE *status = fopen("/proc/self/status", "r");

    CHECK(status && fread(text, 1, sizeof text - 1, status) > 0 && fclose(status) == 0);
    return strtol(strstr(text, field) + strlen(field), NULL, 10);
}

/* Prints the KiB that are locked and that are resident. It runs without the library too. */
SITE void lock_memory(void)
{
    CHECK(mlockall(0) < 0 && errno == EINVAL);
    CHECK(mlockall(MCL_CURRENT) == 0 && mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    kept = malloc(MIB);
    printf("%ld\n%ld\n", status_kib("VmLck:"), status_kib("VmRSS:"));
}

SITE void locked(void)
{
    lock_memory();
    pid_t child = fork();
    if (child == 0)
        _exit(held_by("lock_memory") / MIB != 1);
    child_succeeds(child);
    CHECK(munlockall() == 0 && held_by("lock_memory") / MIB == 1 &&
          held_by("allocate_early") == 3 * MIB);
}

/* Each path of this recursion is a stack of its own. */
SITE void branch(int depth, unsigned path)
{
    if (depth == 0)
        free(malloc(MIB));
    else if (path & 1)
        branch(depth - 1, path >> 1); /* NOLINT(bugprone-branch-clone) */
    else
        branch(depth - 1, path >> 1);
}

SITE void full_table(void)
{
    const struct table_header *header = &own_table()->header;
    size_t page = (size_t)getpagesize();
    char *start = map(NULL, 2 * page * (TABLE_MAPPINGS + 100));

    for (size_t i = 0; i < TABLE_MAPPINGS + 100; i++)
        munmap(start + 2 * page * i, page);
    CHECK(header->mapping_count == TABLE_MAPPINGS && header->dropped > 0);
    munmap(start, 2 * page * (TABLE_MAPPINGS + 100));
    CHECK(held_by(__func__) < MIB);
    uint64_t dropped = header->dropped;
    for (unsigned path = 0; path < 4000 && header->dropped == dropped; path++)
        branch(150, path);
    CHECK(header->frame_count == TABLE_FRAMES && header->dropped > dropped);
    long before = held_by(NULL);
    kept = malloc(64 * MIB);
    CHECK((held_by(NULL) - before + MIB / 2) / MIB == 64);
}

/* The job can tell by nothing that it is sampled, and MPI's hooks find the C library's code. */
SITE void unnoticed(void)
{
    static const char *const patched[] = {"mmap", "munmap", "mremap"};
    Dl_info info;

    CHECK(!dlerror());
    feclearexcept(FE_ALL_EXCEPT);
    for (int i = 0; i < 1000; i++)
        free(malloc(10000));
    CHECK(!fetestexcept(FE_ALL_EXCEPT));
    for (int i = 0; i < 3; i++)
        CHECK(dladdr(dlsym(RTLD_DEFAULT, patched[i]), &info) && strstr(info.dli_fname, "/libc"));
    for (int fd = 3; fd < 1024; fd++)
        close(fd);
    large_blocks();
}

/* Its memory was allocated by a library's constructor, which runs before a preloaded one's. */
SITE void early(void)
{
    CHECK(held_by("allocate_early") == 3 * MIB);
}

SITE void state(void)
{
    static const char *const names[] = {[TABLE_SAMPLING] = "sampling",
                                        [TABLE_SANITIZER] = "sanitizer",
                                        [TABLE_OTHER_MALLOC] = "other malloc"};

    kept = malloc(64 * MIB);
    printf("%s, %ld MiB\n", names[own_table()->header.state], held_by(__func__) / MIB);
    free(kept);
}

int main(int argc, char **argv)
{
    void *program = dlopen(NULL, RTLD_NOW);

    for (int i = 1; i < argc; i++) {
        void (*run)(void) = (void (*)(void))dlsym(program, argv[i]);

        CHECK(run);
        run();
    }
    return 0;
}
