/* What `attach` reads to find a job's hosts. No name is resolved, and no command is run. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/hostlist.h"
#include "fuzz.h"
#include "launchers/mpiexec.h"
#include "launchers/slurm_job.h"
#include "proc/tcp_peers.h"

/* Above any real process id, so it has no connections. */
#define LAUNCHER 5000000
#define LAUNCHER_FOLDER "/proc/5000000"

static void save(const char *folder, const char *path, const char *data, size_t size)
{
    FILE *file = folder_open(folder, path);

    REQUIRE(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

static void check_hosts(const struct words *hosts)
{
    REQUIRE(hosts->count <= HOSTLIST_MAX);
    for (size_t i = 0; i < hosts->count; i++)
        REQUIRE(*hosts->list[i] && strlen(hosts->list[i]) <= 255 && !strchr(hosts->list[i], '\n'));
}

/* squeue's answer about job 7. The user "ME" is whoever runs this. */
void fuzz_squeue(const char *data, size_t size)
{
    for (int is_plain_id = 0; is_plain_id < 2; is_plain_id++) {
        struct parts parts = {data, data + size, "ME"};
        struct buffer answer = {0};
        struct slurm_job job = {0};
        struct error error = {""};
        size_t length;

        for (const char *part; (part = parts_next(&parts, &length));) {
            buffer_add(&answer, part, length);
            if (parts.at)
                buffer_printf(&answer, "%u", getuid());
        }
        buffer_printf(&answer, "\n");
        if (slurm_job_parse(&job, "7", is_plain_id, answer.data, &error) == 0) {
            REQUIRE(job.name && *job.id && !job.id[strspn(job.id, "0123456789")]);
            REQUIRE(job.hosts.count > 0 && (!is_plain_id || strcmp(job.id, "7") == 0));
            check_hosts(&job.hosts);
        } else {
            REQUIRE(*error.text);
        }
        words_release(&job.hosts);
        buffer_release(&answer);
    }
}

/* The same bytes as Open MPI's host file, and as its file of parameters. */
void fuzz_hosts(const char *data, size_t size)
{
    char *folder = folder_create();
    char *file = xasprintf("%s/hosts", folder), *home = xasprintf("HOME=%s", folder);
    const struct launch launch = {.launcher = &openmpi_launcher,
                                  .arguments = (char *[]){"--hostfile", file, "app", NULL},
                                  .environment = (char *[]){home, NULL},
                                  .pid = LAUNCHER};
    struct procfs fs = {0};
    struct words hosts = {0}, shell = {0};

    save(folder, "/hosts", data, size);
    save(folder, "/.openmpi/mca-params.conf", data, size);
    mpiexec_hosts(&launch, &fs, &hosts);
    check_hosts(&hosts);
    mpiexec_remote_shell(&launch, &fs, &shell);
    REQUIRE(shell.count > 0);
    words_release(&hosts);
    words_release(&shell);
    words_release(&lasting_texts);
    procfs_release(&fs);
    free(file);
    free(home);
    folder_remove(folder);
}

/* The kernel's table of connections, for a process with the sockets 1 and 2. */
void fuzz_peers(const char *data, size_t size)
{
    char *root = folder_create();
    struct procfs fs = {.root = root};
    size_t count;

    save(root, LAUNCHER_FOLDER "/net/tcp", data, size);
    save(root, LAUNCHER_FOLDER "/fd/0", "", 0);
    for (int fd = 1; fd <= 2; fd++) {
        char *link = xasprintf("%s" LAUNCHER_FOLDER "/fd/%d", root, fd);

        REQUIRE(symlink(fd == 1 ? "socket:[1]" : "socket:[2]", link) == 0);
        free(link);
    }
    struct in6_addr *peers = tcp_peers(&fs, LAUNCHER, &count);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < i; j++)
            REQUIRE(memcmp(&peers[i], &peers[j], sizeof *peers) != 0);
    free(peers);
    procfs_release(&fs);
    folder_remove(root);
}
