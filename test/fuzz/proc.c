/* A machine's files, each as "\n== PATH\nCONTENT", read by a watching sampler with a daemon and two
 * ranks. A part with any other path, and the end, make it sample and take a reading. The gpu
 * target reads such files as the GPU helper does, and the ranks target as a probe does. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/target.h"
#include "base/alloc.h"
#include "fuzz.h"
#include "proc/gpu/inventory.h"
#include "proc/shmem.h"
#include "record/wire.h"
#include "sampler/member_name.h"
#include "sampler/sampler.h"

/* Above any real process id. */
enum {
    DAEMON = 5000000,
    RANK_0,
    RANK_1
};

static const char path_letters[] = "abcdefghijklmnopqrstuvwxyzD0123456789_./";

static void check_message(void *context, const void *message, size_t length)
{
    struct arena arena = {0};
    struct entry entry;

    (void)context;
    REQUIRE(wire_decode(message, length, &arena, &entry, NULL) == 0);
    arena_release(&arena);
}

/* False if the part does not start with a plain path that stays under the root. */
static bool write_file(const char *root, const char *part, size_t size)
{
    size_t length = strspn(part, path_letters);
    char path[PATH_MAX];

    if (*part != '/' || length >= size || length > 100 || memmem(part, length, "..", 2))
        return false;
    snprintf(path, sizeof path, "%.*s", (int)length, part);
    FILE *file = folder_open(root, path);
    if (file) {
        fwrite(part + length + 1, 1, size - length - 1, file);
        fputc('\n', file);
        fclose(file);
    }
    return true;
}

static void check_shmem(void *context, const struct shmem_object *object)
{
    (void)context;
    REQUIRE(object->bytes >= 0 && object->creator >= 0 && object->last_user >= 0);
}

/* The sampler reads these only when the machine's shared memory has grown. */
static void read_shmem(struct procfs *fs)
{
    SCOPED(arena) arena = {0};

    mount_table_read(fs, &arena);
    shmem_each_segment(fs, check_shmem, NULL);
    shmem_each_mapped(fs, RANK_0, check_shmem, NULL);
}

static void look(struct sampler *sampler)
{
    sampler_add_rank(sampler, "step", 0, RANK_0);
    sampler_add_rank(sampler, "step", 1, RANK_1);
    sampler_flush(sampler);
    sampler_obey(sampler, &(struct order){.kind = ORDER_READ});
}

void fuzz_proc(const char *data, size_t size)
{
    struct parts parts = {data, data + size, "\n== "};
    char *root = folder_create();
    size_t length;

    /* With no limits and no ORDER_STOP, the sampler signals nobody. */
    struct sampler *sampler = must(sampler_create(&(struct local_node_setup){
        .root = root,
        .daemon = DAEMON,
        .policy = {.message_allowance = COSTLY_MESSAGE_ALLOWANCE,
                   .descriptor_divisor = GUEST_DESCRIPTOR_DIVISOR},
        .sampling = {.watch = true, .mappings = true, .interval_ms = 1, .cpu_budget_ppm = 1000000},
        .send = check_message}));
    for (const char *part; (part = parts_next(&parts, &length));)
        if (!write_file(root, part, length) && part != data)
            look(sampler);
    look(sampler);
    read_shmem(&sampler_node(sampler)->fs);
    sampler_destroy(sampler);
    folder_remove(root);
}

static char *machine_create(const char *data, size_t size)
{
    struct parts parts = {data, data + size, "\n== "};
    char *root = folder_create();
    size_t length;

    for (const char *part; (part = parts_next(&parts, &length));)
        write_file(root, part, length);
    return root;
}

static void examine(struct target *target, pid_t pid)
{
    char name[MEMBER_NAME_SIZE] = "";
    struct identity process;

    if (process_identify(target->fs, pid, &process) < 0)
        return;
    struct finding finding = target_examine(target, &process);

    REQUIRE(finding.part != PART_RANK || (finding.rank.rank >= 0 && *finding.rank.step));
    member_name_read(target->fs, &process, name);
}

void fuzz_ranks(const char *data, size_t size)
{
    static const char *const words[] = {"job:7", "pid:5000000", "launch:0"};
    char *root = machine_create(data, size);
    struct procfs fs = {.root = root};

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        struct target target;
        struct error error;

        if (target_open(&target, words[i], &fs, "n1", &error) == 0)
            for (pid_t pid = DAEMON; pid <= RANK_1; pid++)
                examine(&target, pid);
        process_words_release(&target.environment);
        process_words_release(&target.arguments);
    }
    procfs_release(&fs);
    folder_remove(root);
}

/* The input may have put a file in the way. */
static bool open_card(const char *root, int pid)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "/proc/%d/fd/0", pid);
    FILE *file = folder_open(root, path);
    if (file)
        fclose(file);
    snprintf(path, sizeof path, "%s/proc/%d/fd/3", root, pid);
    return symlink("/dev/dri/renderD128", path) == 0;
}

void fuzz_gpu(const char *data, size_t size)
{
    static const struct gpu_process processes[] = {{"step", 0, RANK_0}, {"step", 1, RANK_1}};
    char *root = machine_create(data, size);
    struct procfs fs = {.root = root};

    /* Last, so that no file is written through these links. */
    open_card(root, RANK_0);
    open_card(root, RANK_1);
    SCOPED(arena) arena = {0};
    struct inventory *inventory = inventory_create(&fs, processes, COUNT_OF(processes), &arena);
    drm_read(inventory);
    kfd_read(inventory);
    struct gpu_use use = inventory_conclude(inventory);
    for (size_t i = 0; i < use.share_count; i++)
        REQUIRE(use.shares[i].bytes > 0 || use.shares[i].bytes == UNKNOWN);
    for (size_t i = 0; i < use.device_count; i++)
        REQUIRE(use.devices[i].job >= 0 || use.devices[i].problem);
    procfs_release(&fs);
    folder_remove(root);
}
