/* Where a running mpirun or mpiexec has its daemons, and how it got there. */

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "launchers/flags.h"
#include "launchers/mpiexec.h"
#include "proc/tcp_peers.h"

/* A path of the launcher's, which has its own working folder, as we must name it. */
static void resolve(const struct launch *launch, const char *path, char full[static PATH_MAX])
{
    int used = *path == '/' ? 0 : snprintf(full, PATH_MAX, "/proc/%d/cwd/", launch->pid);

    snprintf(full + used, PATH_MAX - (size_t)used, "%s", path);
}

/* A regular file; "" if it cannot be read. */
static const char *read_file(const struct launch *launch, struct procfs *fs, const char *path)
{
    char full[PATH_MAX];
    struct stat status;

    resolve(launch, path, full);
    return stat(full, &status) == 0 && S_ISREG(status.st_mode) && status.st_size < 64 * MIB &&
                   !text_starts_with(full, "/dev/") && procfs_read(fs, "%s", full)
               ? buffer_text(&fs->text)
               : "";
}

static const char *next_line(const char *at)
{
    at += strcspn(at, "\n");
    return at + (*at == '\n');
}

void openmpi_parameter_files(const struct launch *launch, struct words *files)
{
    const char *home = environment_get(launch->environment, "HOME");
    int folder = (int)(text_basename(launch->program) - launch->program);

    if (home && launch->launcher == &prrte_launcher)
        words_add(files, "%s/.prte/mca-params.conf", home);
    if (home)
        words_add(files, "%s/.openmpi/mca-params.conf", home);
    if (launch->launcher == &prrte_launcher)
        words_add(files, "%.*s../etc/prte-mca-params.conf", folder, launch->program);
    words_add(files, "%.*s../etc/openmpi-mca-params.conf", folder, launch->program);
    if (text_starts_with(launch->program, "/usr/bin/"))
        words_add(files, "/etc/openmpi/openmpi-mca-params.conf");
}

/* From lines of NAME = VALUE. */
static const char *parameter_in_text(const char *text, const char *names)
{
    for (const char *at = text; *at; at = next_line(at)) {
        at += strspn(at, " \t");
        size_t length = strcspn(at, " \t=\n");

        if (!text_has_word(names, at, length))
            continue;
        at += length + strspn(at + length, " \t=\"");
        return lasting("%.*s", (int)strcspn(at, "\"\n"), at);
    }
    return NULL;
}

/* One of Open MPI's parameters, by any of its names; or NULL. */
static const char *parameter(const struct launch *launch, struct procfs *fs, const char *names)
{
    char *const *words = launch->arguments;
    SCOPED(words) files = {0};
    const char *value = NULL;
    char variables[128];

    for (struct flag flag; flag_read(&mpiexec_flags, words, &flag); words = flag.rest)
        if (flag_is(&flag, "mca gmca omca prtemca") && flag.words == 3 && words[1] &&
            text_has_word(names, words[1], strlen(words[1])))
            value = words[2];
    const char *at = names;
    for (int length; !value && (length = (int)text_next_word(&at)); at += length) {
        snprintf(variables, sizeof variables, "%s_MCA_%.*s OMPI_MCA_%.*s",
                 launch->launcher == &prrte_launcher ? "PRTE" : "OMPI", length, at, length, at);
        value = environment_get(launch->environment, variables);
    }
    openmpi_parameter_files(launch, &files);
    for (size_t i = 0; i < files.count && !value; i++)
        value = parameter_in_text(read_file(launch, fs, files.list[i]), names);
    return value;
}

/* In Open MPI's lists, "+n2" refers to a host of another list and "^n2" leaves one out. Returns how
 * many names it had, with those. */
static size_t add_list(const char *list, struct words *hosts)
{
    SCOPED(words) names = {0};

    hostlist_expand(list, &names);
    for (size_t i = 0; i < names.count && hosts->count < HOSTLIST_MAX; i++)
        if (!strchr("+^!", *names.list[i]))
            words_add(hosts, "%s", names.list[i]);
    return names.count;
}

/* Each line starts with a host, or is "rank 0=HOST slot=1". */
static void add_file(const char *text, struct words *hosts)
{
    size_t names = 0;

    for (const char *at = text; *at && names < HOSTLIST_MAX; at = next_line(at)) {
        at += strspn(at, " \t");
        if (text_starts_with(at, "rank ") && at[strcspn(at, "=\n")] == '=')
            at = strchr(at, '=') + 1;
        char *word = xasprintf("%.*s", (int)strcspn(at, " \t\r\n#:"), at);

        names += add_list(word, hosts);
        free(word);
    }
}

static void add_named_hosts(const struct launch *launch, struct procfs *fs, struct words *hosts)
{
    for (char *const *words = launch->arguments; words; words = flags_next_component(words)) {
        const char *file = flags_find(&mpiexec_flags, words,
                                      "f hostfile machinefile default-hostfile rankfile rf");
        size_t before = hosts->count;
        char *const *at = words;

        for (struct flag flag; flag_read(&mpiexec_flags, at, &flag); at = flag.rest)
            if (flag_is(&flag, mpiexec_flags.hosts) && flag.value)
                add_list(flag.value, hosts);
        if (file && hosts->count == before)
            add_file(read_file(launch, fs, file), hosts);
    }
    if (hosts->count > 0)
        return;
    bool is_hydra = launch->launcher == &hydra_launcher;
    const char *preset =
        is_hydra ? NULL : parameter(launch, fs, "orte_default_hostfile prte_default_hostfile");
    const char *file = environment_get(
        launch->environment, is_hydra ? "HYDRA_HOST_FILE I_MPI_HYDRA_HOST_FILE PBS_NODEFILE "
                                        "LSB_DJOB_HOSTFILE PE_HOSTFILE"
                                      : "PBS_NODEFILE LSB_DJOB_HOSTFILE PE_HOSTFILE");
    if (file || preset)
        add_file(read_file(launch, fs, file ? file : preset), hosts);
}

/* Mark the peers that are this host, and return whether there is one. */
static bool match_peers(const char *host, const struct in6_addr *peers, size_t count, bool *matched)
{
    const struct addrinfo as_ipv6 = {AI_V4MAPPED | AI_ALL, AF_INET6, .ai_socktype = SOCK_STREAM};
    const char *after_user = strrchr(host, '@');
    struct addrinfo *list = NULL;
    bool found = false;

    if (getaddrinfo(after_user ? after_user + 1 : host, NULL, &as_ipv6, &list) != 0)
        return false;
    for (const struct addrinfo *at = list; at; at = at->ai_next) {
        const struct in6_addr *address = &((struct sockaddr_in6 *)(void *)at->ai_addr)->sin6_addr;

        for (size_t i = 0; i < count; i++)
            if (memcmp(&peers[i], address, sizeof *address) == 0)
                found = matched[i] = true;
    }
    freeaddrinfo(list);
    return found;
}

static void add_peer(struct words *hosts, const struct in6_addr *peer)
{
    struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_addr = *peer};
    struct sockaddr_in four = {.sin_family = AF_INET};
    bool is_four = IN6_IS_ADDR_V4MAPPED(peer);
    char name[NI_MAXHOST];

    memcpy(&four.sin_addr, &peer->s6_addr[12], sizeof four.sin_addr);
    if (is_four ? peer->s6_addr[12] == IN_LOOPBACKNET : IN6_IS_ADDR_LOOPBACK(peer))
        return;
    const struct sockaddr *address = is_four ? (struct sockaddr *)&four : (struct sockaddr *)&six;
    socklen_t size = is_four ? sizeof four : sizeof six;

    if (getnameinfo(address, size, name, sizeof name, NULL, 0, 0) == 0 ||
        getnameinfo(address, size, name, sizeof name, NULL, 0, NI_NUMERICHOST) == 0)
        words_add(hosts, "%s", name);
}

/* Hydra leaves alone the hosts that it does not need, and cuts up the list among its arguments. But
 * each of its daemons is connected to it, so the list only gives them their names. */
static void keep_connected(struct words *hosts, const struct in6_addr *peers, size_t count)
{
    bool *matched = xcalloc(count, sizeof *matched);
    struct words used = {0};

    for (size_t i = 0; i < hosts->count; i++)
        if (match_peers(hosts->list[i], peers, count, matched))
            words_add(&used, "%s", hosts->list[i]);
    for (size_t i = 0; i < count; i++)
        if (!matched[i])
            add_peer(&used, &peers[i]);
    words_release(hosts);
    *hosts = used;
    free(matched);
}

/* Open MPI's daemons start each other, and only the first few stay connected to the launcher. */
void mpiexec_hosts(const struct launch *launch, struct procfs *fs, struct words *hosts)
{
    size_t count;
    struct in6_addr *peers = tcp_peers(fs, launch->pid, &count);

    add_named_hosts(launch, fs, hosts);
    if (count > 0 && (hosts->count == 0 || launch->launcher == &hydra_launcher))
        keep_connected(hosts, peers, count);
    free(peers);
}

/* Add a command whose program the launcher can find, by its own PATH and folder. */
static bool add_if_found(const struct launch *launch, const char *text, struct words *command)
{
    const char *folders = environment_get(launch->environment, "PATH");
    int length = (int)text_next_word(&text);

    if (!folders || memchr(text, '/', (size_t)length))
        folders = folders ? "" : "/usr/bin:/bin";
    for (bool is_last = length == 0; !is_last; folders++) {
        int size = (int)strcspn(folders, ":");
        char path[PATH_MAX], full[PATH_MAX];

        snprintf(path, sizeof path, "%.*s%s%.*s", size, folders, size ? "/" : "", length, text);
        resolve(launch, path, full);
        if (access(full, X_OK) == 0) {
            words_add(command, "%s", full);
            words_split(command, text + length);
            return true;
        }
        folders += size;
        is_last = !*folders;
    }
    return false;
}

/* The pieces of a list that Hydra has cut up would pass for the program, and hide later flags. */
static const char *hydra_flag(char *const *words, const char *names)
{
    for (; words[0] && words[1]; words++) {
        const char *name = *words + strspn(*words, "-");

        if (name != *words && text_has_word(names, name, strlen(name)))
            return words[1];
    }
    return NULL;
}

static const char *hydra_shell(const struct launch *launch)
{
    const char *program = hydra_flag(launch->arguments, "launcher-exec bootstrap-exec");
    const char *kind = hydra_flag(launch->arguments, "launcher bootstrap");

    if (!program)
        program = environment_get(launch->environment, "HYDRA_LAUNCHER_EXEC HYDRA_BOOTSTRAP_EXEC "
                                                       "I_MPI_HYDRA_BOOTSTRAP_EXEC");
    if (!kind)
        kind = environment_get(launch->environment, "HYDRA_LAUNCHER HYDRA_BOOTSTRAP");
    return program ? program : text_equal(kind, "rsh") ? "rsh" : "ssh";
}

/* Open MPI takes the first that exists of a list such as "ssh : rsh". */
void mpiexec_remote_shell(const struct launch *launch, struct procfs *fs, struct words *command)
{
    bool is_hydra = launch->launcher == &hydra_launcher;
    const char *choices = is_hydra
                              ? hydra_shell(launch)
                              : parameter(launch, fs, "plm_ssh_agent plm_rsh_agent orte_rsh_agent");
    char *copy = xstrdup(choices ? choices : "");

    for (char *rest = copy; rest && !add_if_found(launch, strsep(&rest, ":"), command);)
        continue;
    if (command->count == 0 && !add_if_found(launch, "ssh", command))
        words_add(command, "ssh");
    /* ssh keeps the first value that it gets for an option. */
    if (text_equal(text_basename(command->list[0]), "ssh"))
        words_split(command, "-x -T -o BatchMode=yes");
    words_split(command, is_hydra
                             ? environment_get(launch->environment, "HYDRA_LAUNCHER_EXTRA_ARGS")
                             : parameter(launch, fs, "plm_ssh_args plm_rsh_args"));
    free(copy);
}
