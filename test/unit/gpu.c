/* KFD and DRM under a made-up root, and a node's peaks. */
#include "machine.h"

#include <unistd.h>

#include "proc/gpu/inventory.h"
#include "proc/gpu/presence.h"
#include "record/reading.h"
#include "sampler/watch/watched.h"

#define KFD "/sys/class/kfd/kfd"
#define FIRST "0000:03:00.0"
#define SECOND "0000:c1:00.0"

/* Rank 0 has a child. */
static const struct gpu_process processes[] = {{"s", 0, 10}, {"s", 0, 11}, {"s", 1, 20}};
static struct procfs fs;
static struct arena arena;

static int finish(void **state)
{
    arena_release(&arena);
    procfs_release(&fs);
    return machine_teardown(state);
}

static int begin(void **state)
{
    int status = machine_setup(state);

    fs = (struct procfs){.root = machine_root};
    for (size_t i = 0; i < COUNT_OF(processes) && status == 0; i++)
        machine_process(&(struct fake_process){.pid = processes[i].pid, .parent = 1, .anon = 100});
    return status;
}

static void link_to(const char *name, const char *target)
{
    char path[PATH_MAX];

    machine_write(name, "%s", "");
    snprintf(path, sizeof path, "%s%s", machine_root, name);
    assert_int_equal(unlink(path), 0);
    assert_int_equal(symlink(target, path), 0);
}

static void add_card(int minor, const char *driver, const char *address)
{
    char name[96];

    snprintf(name, sizeof name, "/sys/class/drm/renderD%d/device/uevent", minor);
    machine_write(name, "DRIVER=%s\nPCI_CLASS=38000\nPCI_SLOT_NAME=%s\n", driver, address);
    snprintf(name, sizeof name, "/dev/dri/renderD%d", minor);
    machine_write(name, "%s", "");
}

static void open_card(int pid, int fd, int minor, const char *lines)
{
    char name[32];
    char target[32];

    snprintf(name, sizeof name, "fd/%d", fd);
    snprintf(target, sizeof target, "/dev/dri/renderD%d", minor);
    link_to(machine_file(pid, name), target);
    snprintf(name, sizeof name, "fdinfo/%d", fd);
    machine_write(machine_file(pid, name), "pos:\t0\nflags:\t02100002\n%s", lines);
}

static void add_amd_card(void)
{
    add_card(128, "amdgpu", FIRST);
    machine_write("/sys/class/drm/renderD128/device/mem_info_vram_total", "68719476736\n");
    machine_write("/sys/class/drm/renderD128/device/mem_info_vram_used", "1073741824\n");
    machine_write(KFD "/topology/nodes/0/gpu_id", "0\n");
    machine_write(KFD "/topology/nodes/1/gpu_id", "4242\n");
    machine_write(KFD "/topology/nodes/1/properties", "location_id 768\ndrm_render_minor 128\n");
}

static struct gpu_use look(void)
{
    struct inventory *inventory = inventory_create(&fs, processes, COUNT_OF(processes), &arena);

    drm_read(inventory);
    kfd_read(inventory);
    return inventory_conclude(inventory);
}

static void assert_ranks(struct gpu_use use, int64_t first, int64_t second)
{
    assert_int_equal(gpu_use_of_rank(&use, "s", 0), first);
    assert_int_equal(gpu_use_of_rank(&use, "s", 1), second);
}

static void only_a_card_with_its_own_memory_is_present(void **state UNUSED)
{
    assert_false(gpu_is_present(&fs));
    add_card(128, "i915", "0000:00:02.0");
    add_card(129, "virtio-pci", FIRST);
    assert_false(gpu_is_present(&fs));
    add_card(130, "xe", SECOND);
    assert_true(gpu_is_present(&fs));
}

static void a_shared_client_counts_once(void **state UNUSED)
{
    const char *shared = "drm-client-id:\t7\ndrm-pdev:\t" FIRST "\ndrm-total-vram0:\t9 MiB\n"
                         "drm-resident-system:\t50 MiB\ndrm-resident-vram0:\t3 MiB\n"
                         "drm-resident-vram1:\t1024 KiB\n";

    add_card(128, "xe", FIRST);
    add_card(129, "i915", SECOND);
    open_card(10, 3, 128, shared);
    open_card(10, 4, 128, shared);
    open_card(11, 3, 128, shared);
    open_card(11, 5, 129, "drm-client-id:\t7\ndrm-resident-local0:\t4096\n");
    assert_ranks(look(), 4 * MIB + 4096, 0);
    assert_int_equal(look().share_count, 2);
}

static void amd_counts_once_through_both_drivers(void **state UNUSED)
{
    add_amd_card();
    machine_write(KFD "/proc/10/vram_4242", "%d\n", 100 << 20);
    machine_write(KFD "/proc/11/vram_4242", "%d\n", 10 << 20);
    open_card(10, 3, 128,
              "drm-client-id:\t1\ndrm-memory-vram:\t102400 KiB\ndrm-resident-vram:\t100 MiB\n");
    open_card(20, 3, 128,
              "drm-client-id:\t2\ndrm-memory-vram:\t2048 KiB\ndrm-memory-gtt:\t8 KiB\n");
    struct gpu_use use = look();
    assert_ranks(use, 110 * MIB, 2 * MIB);
    assert_int_equal(use.device_count, 1);
    assert_int_equal(use.devices[0].memory, 64 * GIB);
    assert_int_equal(use.devices[0].used, GIB);
    assert_int_equal(use.devices[0].job, 112 * MIB);
}

static void a_buffer_that_is_mapped_to_a_peer_counts_once(void **state UNUSED)
{
    add_amd_card();
    add_card(129, "amdgpu", SECOND);
    machine_write(KFD "/topology/nodes/2/gpu_id", "77\n");
    machine_write(KFD "/topology/nodes/2/properties", "drm_render_minor 129\n");
    link_to(machine_file(20, "fd/5"), "/dev/kfd");
    open_card(20, 3, 128, "drm-client-id:\t1\ndrm-memory-vram:\t30 MiB\n");
    open_card(20, 4, 129, "drm-client-id:\t2\ndrm-memory-vram:\t30 MiB\n");
    assert_ranks(look(), 0, UNKNOWN);
    machine_write(KFD "/proc/20/vram_4242", "%d\n", 30 << 20);
    machine_write(KFD "/proc/20/vram_77", "0\n");
    assert_ranks(look(), 0, 30 * MIB);
    assert_int_equal(look().share_count, 1);
}

static void partitions_add_up_on_their_card(void **state UNUSED)
{
    add_amd_card();
    machine_write(KFD "/topology/nodes/2/gpu_id", "77\n");
    machine_write(KFD "/topology/nodes/2/properties",
                  "location_id 769\ndomain 0\ndrm_render_minor 129\n");
    machine_write(KFD "/proc/20/vram_4242", "1024\n");
    machine_write(KFD "/proc/20/vram_77", "2048\n");
    assert_ranks(look(), 0, 3072);
}

static void a_client_without_a_figure_is_unknown_unless_kfd_has_one(void **state UNUSED)
{
    add_amd_card();
    open_card(10, 3, 128, "");
    open_card(20, 3, 128, "drm-client-id:\t2\ndrm-resident-vram:\t5 furlongs\n");
    machine_write(KFD "/proc/10/vram_4242", "4096\n");
    struct gpu_use use = look();
    assert_ranks(use, 4096, UNKNOWN);
    assert_int_equal(use.devices[0].job, UNKNOWN);
    assert_non_null(use.devices[0].problem);
}

static void a_hosts_pid_is_not_taken_for_a_rank_in_a_namespace(void **state UNUSED)
{
    add_amd_card();
    machine_write("/dev/kfd", "%s", "");
    machine_write(KFD "/proc/20/vram_4242", "4096\n");
    open_card(10, 3, 128, "drm-client-id:\t1\ndrm-resident-vram:\t1 MiB\n");
    link_to("/proc/self/ns/pid", "pid:[4026531836]");
    assert_ranks(look(), MIB, 4096);
    machine_remove("/proc/self");
    link_to("/proc/self/ns/pid", "pid:[4026532999]");
    assert_ranks(look(), MIB, 0);
}

static void a_denied_card_shows_only_if_a_rank_uses_it(void **state UNUSED)
{
    add_card(128, "xe", FIRST);
    add_card(129, "xe", SECOND);
    machine_remove("/dev/dri/renderD129");
    assert_int_equal(look().device_count, 1);
    open_card(20, 3, 129, "drm-client-id:\t1\ndrm-resident-vram0:\t1 MiB\n");
    assert_int_equal(look().device_count, 2);
    assert_ranks(look(), 0, MIB);
}

static void a_rank_that_has_gone_is_not_said_to_hold_nothing(void **state UNUSED)
{
    add_amd_card();
    machine_remove("/proc/11");
    machine_remove("/proc/20");
    assert_ranks(look(), 0, UNKNOWN);
}

/* One answer about one device, and what the node would then send. */
static struct gpu_use peaks_after(struct gpu_watch *peaks, const char *problem, int64_t first,
                                  int64_t second)
{
    static struct rank ranks[] = {{.step = "s", .number = 0},
                                  {.step = "s", .number = 1, .position = 1}};
    struct rank_list rank_list = {.ranks = (struct rank *[]){ranks, ranks + 1}, .count = 2};
    struct gpu_device device = {"a", "A", GIB, GIB, sum_known(first, second), NULL};
    struct gpu_share shares[] = {{"s", 0, "a", first}, {"s", 1, "a", second}};
    struct gpu_use use = {&device, 1, shares + !first, (size_t) !!first + !!second, NULL};

    gpu_peaks_take(peaks, problem ? &(struct gpu_use){.problem = problem} : &use, &arena);
    return gpu_peaks_describe(peaks, &rank_list, &arena);
}

static void peaks_outlast_a_failure_and_zeros_do_not(void **state UNUSED)
{
    struct gpu_watch peaks = {0};

    assert_string_equal(peaks_after(&peaks, "hung", 0, 0).problem, "hung");
    assert_ranks(peaks_after(&peaks, NULL, 900, 0), 900, 0);
    assert_int_equal(peaks_after(&peaks, NULL, 100, 0).device_count, 0);
    assert_ranks(peaks_after(&peaks, "hung", 0, 0), 900, UNKNOWN);
    assert_ranks(peaks_after(&peaks, NULL, 0, UNKNOWN), 900, UNKNOWN);
    assert_int_equal(peaks_after(&peaks, NULL, 0, 0).device_count, 0);
    struct gpu_use use = peaks_after(&peaks, NULL, 500, 600);
    assert_ranks(use, 900, 600);
    assert_int_equal(use.devices[0].job, 1100);
    free(peaks.highest.shares);
    arena_release(&arena);
}

#define gpu_test(name) cmocka_unit_test_setup_teardown(name, begin, finish)

int main(void)
{
    const struct CMUnitTest tests[] = {
        gpu_test(only_a_card_with_its_own_memory_is_present),
        gpu_test(a_shared_client_counts_once),
        gpu_test(amd_counts_once_through_both_drivers),
        gpu_test(a_buffer_that_is_mapped_to_a_peer_counts_once),
        gpu_test(partitions_add_up_on_their_card),
        gpu_test(a_client_without_a_figure_is_unknown_unless_kfd_has_one),
        gpu_test(a_hosts_pid_is_not_taken_for_a_rank_in_a_namespace),
        gpu_test(a_denied_card_shows_only_if_a_rank_uses_it),
        gpu_test(a_rank_that_has_gone_is_not_said_to_hold_nothing),
        cmocka_unit_test(peaks_outlast_a_failure_and_zeros_do_not),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
