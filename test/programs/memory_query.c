/* A PMIx client that asks for PMIX_QUERY_MEMORY_USAGE with 32 MiB, then twice with 64 MiB: plainly,
 * and with PMIX_QUERY_REFRESH_CACHE. Each answer is a line of JSON, beside the kernel's figures.
 * Other processes move the share of a library's pages, so those are the least and the most. */
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static double kernel_mib(pid_t pid, const char *key)
{
    char line[256];
    double mib = -1;

    snprintf(line, sizeof line, "/proc/%d/smaps_rollup", pid);
    FILE *file = fopen(line, "r");
    if (!file)
        return -1;
    while (fgets(line, sizeof line, file))
        if (strncmp(line, key, strlen(key)) == 0)
            mib = strtod(line + strlen(key), NULL) / 1024;
    fclose(file);
    return mib;
}

static void grow(void)
{
    if (mmap(NULL, (size_t)32 << 20, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED)
        exit(1);
}

static void ask(const char *label, bool refresh)
{
    char *keys[] = {PMIX_QUERY_MEMORY_USAGE, NULL};
    pmix_info_t qualifier = {.key = PMIX_QUERY_REFRESH_CACHE,
                             .value = {.type = PMIX_BOOL, .data.flag = true}};
    pmix_query_t query = {
        .keys = keys, .qualifiers = refresh ? &qualifier : NULL, .nqual = refresh};
    pmix_info_t *answers = NULL;
    size_t count = 0;
    pmix_status_t status = PMIx_Query_info(&query, 1, &answers, &count);

    printf("{\"query\": \"%s\", \"status\": %d", label, status);
    for (size_t i = 0; status == PMIX_SUCCESS && i < count; i++) {
        if (strcmp(answers[i].key, PMIX_DAEMON_MEMORY) == 0)
            printf(", \"daemon\": %f", answers[i].value.data.fval);
        if (strcmp(answers[i].key, PMIX_CLIENT_AVG_MEMORY) == 0)
            printf(", \"rank\": %f", answers[i].value.data.fval);
    }
    printf(", \"kernel_daemon\": [%f, %f], \"kernel_rank\": [%f, %f]}\n",
           kernel_mib(getppid(), "Pss_Anon:"), kernel_mib(getppid(), "Rss:"),
           kernel_mib(getpid(), "Pss_Anon:"), kernel_mib(getpid(), "Rss:"));
    fflush(stdout);
}

int main(void)
{
    pmix_proc_t self;

    if (PMIx_Init(&self, NULL, 0) != PMIX_SUCCESS)
        return 1;
    grow();
    ask("first", false);
    grow();
    ask("again", false);
    ask("refreshed", true);
    return PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
}
