/* loop COUNT: that many small blocks, each freed soon. Prints the CPU time of a pair, in ns.
 * loop COUNT keep: keeps them all, and prints its PSS in KiB. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    LIVE = 64
};

static int print_memory(void)
{
    FILE *rollup = fopen("/proc/self/smaps_rollup", "r");
    char line[256];

    while (rollup && fgets(line, sizeof line, rollup))
        if (strncmp(line, "Pss:", 4) == 0)
            printf("%ld\n", strtol(line + 4, NULL, 10));
    return !rollup || fclose(rollup);
}

int main(int argc, char **argv)
{
    static void *volatile blocks[LIVE];
    size_t count = argc > 1 ? strtoul(argv[1], NULL, 10) : 1;
    clock_t start = clock();

    for (size_t i = 0; i < count; i++) {
        if (argc < 3)
            free(blocks[i % LIVE]);
        blocks[i % LIVE] = malloc(16 + i * 40 % 496);
    }
    if (argc > 2)
        return print_memory();
    printf("%.2f\n", (double)(clock() - start) * 1e9 / CLOCKS_PER_SEC / (double)count);
    return 0;
}
