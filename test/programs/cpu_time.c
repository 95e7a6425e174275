/* cpu_time FILE COMMAND...: runs the command, and writes the CPU time of all its processes to the
 * file, in seconds. Unlike `time`, it also waits for those that have left their parents. */
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    struct rusage used;
    int result = -1;

    if (argc < 3 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return 2;
    pid_t command = fork();
    if (command == 0) {
        execvp(argv[2], argv + 2);
        _exit(127);
    }
    for (int status, child; (child = wait(&status)) > 0;)
        result = child == command ? status : result;
    getrusage(RUSAGE_CHILDREN, &used);
    FILE *out = fopen(argv[1], "w");
    if (!out)
        return 2;
    fprintf(out, "%.3f\n",
            (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
                (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6);
    return fclose(out) != 0 || result != 0;
}
