/* churn mappings COUNT: replaces that many of 8,000 live mappings, and writes to each.
 * churn blocks COUNT: each of 64 threads allocates and frees 2 MiB that many times.
 * Prints the process's CPU time for a pair of calls, in ns. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum {
    LIVE = 8000,
    MAPPING_SIZE = 64 << 10,
    THREADS = 64,
    BLOCK_SIZE = 2 << 20
};

static size_t count;

static size_t replace_mappings(void)
{
    static char *live[LIVE];

    for (size_t i = 0; i < LIVE + count; i++) {
        char **mapping = &live[i * 7919 % LIVE];

        if (*mapping)
            munmap(*mapping, MAPPING_SIZE);
        *mapping =
            mmap(NULL, MAPPING_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (*mapping == MAP_FAILED)
            abort();
        **mapping = 1;
    }
    return count;
}

static void *allocate_and_free(void *unused)
{
    for (size_t i = 0; i < count; i++) {
        void *volatile block = malloc(BLOCK_SIZE);

        free(block);
    }
    return unused;
}

static size_t replace_blocks(void)
{
    pthread_t threads[THREADS];

    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, allocate_and_free, NULL) != 0)
            abort();
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return THREADS * count;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    count = strtoul(argv[2], NULL, 10);
    size_t pairs = strcmp(argv[1], "mappings") == 0 ? replace_mappings() : replace_blocks();
    printf("%.2f\n", (double)clock() * 1e9 / CLOCKS_PER_SEC / (double)pairs);
    return 0;
}
