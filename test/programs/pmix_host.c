/* A PMIx server that memprofile does not know, as slurmstepd is. It starts the library, lingers,
 * and prints what it can see of itself. */
#include <glob.h>
#include <pmix.h>
#include <pmix_server.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static size_t count_paths(const char *pattern)
{
    glob_t paths = {0};
    size_t count = glob(pattern, 0, NULL, &paths) == 0 ? paths.gl_pathc : 0;

    globfree(&paths);
    return count;
}

static bool has_component(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[4096];
    bool found = false;

    while (maps && !found && fgets(line, sizeof line, maps))
        found = strstr(line, "pmix_mca_psensor_memprofile.so") != NULL;
    if (maps)
        fclose(maps);
    return found;
}

int main(void)
{
    /* Later versions of the library read a longer table than these headers describe. */
    static pmix_server_module_t no_services[2];
    pmix_status_t status = PMIx_server_init(no_services, NULL, 0);

    if (status != PMIX_SUCCESS) {
        fprintf(stderr, "PMIx_server_init: %s\n", PMIx_Error_string(status));
        return 1;
    }
    usleep(200000);
    printf("version: %s\n", PMIx_Get_version());
    printf("loaded: %s\n", has_component() ? "yes" : "no");
    printf("threads: %zu\n", count_paths("/proc/self/task/*"));
    printf("descriptors: %zu\n", count_paths("/proc/self/fd/*"));
    return PMIx_server_finalize() == PMIX_SUCCESS ? 0 : 1;
}
