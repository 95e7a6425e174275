/* A rank without MPI for test/stacks-launchers.t. It holds 8 MiB, writes its environment and the
 * files that it has mapped to rank.HOST, and waits for the file stop. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *volatile held;

__attribute__((noinline)) static void hold(size_t size)
{
    held = malloc(size);
    memset(held, 1, size);
}

int main(int argc, char **argv, char **environment)
{
    char name[300] = "rank.";
    char line[4096];

    (void)argc, (void)argv;
    hold(8 << 20);
    gethostname(name + strlen(name), 256);
    FILE *out = fopen(name, "w");
    FILE *maps = fopen("/proc/self/maps", "r");
    if (!out || !maps)
        return 1;
    for (char **setting = environment; *setting; setting++)
        fprintf(out, "%s\n", *setting);
    while (fgets(line, sizeof line, maps))
        fputs(line, out);
    fputs("ready\n", out);
    fclose(maps);
    fclose(out);
    while (access("stop", F_OK) != 0)
        usleep(20000);
    return 0;
}
