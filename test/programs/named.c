/* Holds memory at known places, from when the file go exists until the file stop does. A comment
 * marks each line that test/stacks-names.t expects to be named. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SIZE = 8 << 20
};

char table[SIZE / 2];
char *volatile held;

__attribute__((always_inline)) static inline void inlined(void)
{
    held = malloc(SIZE); /* inlined */
    memset(held, 1, SIZE);
}

/* The nearest symbol before the next function, in a stripped program. */
__attribute__((noinline)) void await(const char *file);
void await(const char *file)
{
    while (access(file, F_OK) != 0)
        usleep(20000);
}

__attribute__((noinline)) static void outer(void)
{
    inlined(); /* outer */
    memset(table, 1, sizeof table);
}

int main(void)
{
    await("go");
    outer(); /* main */
    await("stop");
    return table[1] - 1;
}
