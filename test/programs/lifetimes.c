/* lifetimes STEP...: memory that is easily given to the wrong site. An unknown step is a file to
 * wait for. Built with -DPLUGIN, it is the library of the step `deepbind`. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

static void *filled(void *block, size_t size)
{
    if (!block || block == MAP_FAILED)
        exit(1);
    return memset(block, 1, size);
}

void *list_of(size_t count, size_t size);
void *list_of(size_t count, size_t size)
{
    void *head = NULL;

    for (size_t i = 0; i < count; i++) {
        void **node = filled(malloc(size), size);

        *node = head;
        head = node;
    }
    return head;
}

#ifndef PLUGIN

static void *held;

static void free_list(void *head)
{
    for (void *next; head; head = next) {
        next = *(void **)head;
        free(head);
    }
}

static void *mapping(size_t size)
{
    return filled(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                  size);
}

static void *filled_later(void)
{
    return malloc(32 * MIB);
}

static void *scratch(void)
{
    return filled(malloc(48 * MIB), 48 * MIB);
}

/* The peak ends as soon as it is reached. Then a block that was empty at the peak is filled. */
static void brief_peak(void)
{
    held = filled_later();
    void *list = list_of(32768, 1016), *mapped = mapping(16 * MIB);

    free(scratch());
    munmap(mapped, 16 * MIB);
    free_list(list);
    filled(held, 32 * MIB);
}

static void brief_window(void)
{
    int id = shmget(IPC_PRIVATE, 64 * MIB, 0600);
    void *window = shmat(id, NULL, 0);

    shmctl(id, IPC_RMID, NULL);
    shmdt(filled(window, 64 * MIB));
}

/* Far more deaths than the table has slots, each of a sample that is kept. */
static void churn(void)
{
    for (int round = 0; round < 100; round++) {
        void *blocks[1000];

        for (int i = 0; i < 1000; i++)
            blocks[i] = malloc(MIB);
        usleep(2500);
        for (int i = 0; i < 1000; i++)
            free(blocks[i]);
    }
}

static void guarded_buffers(void)
{
    for (int i = 0; i < 32; i++)
        mprotect(mapping(MIB), (size_t)getpagesize(), PROT_NONE);
}

static void *function_of(const char *library, int flags, const char *name)
{
    void *handle = dlopen(library, RTLD_NOW | flags);

    if (!handle)
        exit(1);
    return dlsym(handle, name);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "brief") == 0) {
            brief_peak();
        } else if (strcmp(argv[i], "window") == 0) {
            brief_window();
        } else if (strcmp(argv[i], "churn") == 0) {
            churn();
        } else if (strcmp(argv[i], "guarded") == 0) {
            guarded_buffers();
        } else if (strcmp(argv[i], "tiny") == 0) {
            held = list_of(2 * MIB, 8);
        } else if (strcmp(argv[i], "freed") == 0) {
            void *list = list_of(65536, 1016);

            held = list_of(1, 1016);
            free_list(list);
        } else if (strcmp(argv[i], "deepbind") == 0) {
            __typeof__(list_of) *plugin = function_of("./plugin.so", RTLD_DEEPBIND, "list_of");

            held = plugin(32768, 1016);
        } else if (strcmp(argv[i], "pool") == 0) {
            __typeof__(malloc) *pool = function_of("libtbbmalloc.so.2", 0, "scalable_malloc");

            held = filled(pool(32 * MIB), 32 * MIB);
        } else {
            while (access(argv[i], F_OK) != 0)
                usleep(10000);
        }
    }
    return 0;
}

#endif
