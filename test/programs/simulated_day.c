#include "simulated_day.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "record/wire.h"
#include "sampler/watch/watched.h"

/* The first is as in the default settings. */
enum {
    MIN_CHANGE_PPM = 20000,
    PASS_MS = 5000,
    SWING_MS = 60000
};

/* These four stand in for the rest of the sampler. */

size_t local_node_send(struct local_node *local, struct entry *entry)
{
    struct day *day = local->setup.context;
    struct buffer message = {0};

    wire_encode(entry, &message);
    size_t length = message.length;

    if (wire_decode(message.data, length, &day->arena, XAPPEND(day->updates, day->count), NULL) < 0)
        abort();
    buffer_release(&message);
    return length;
}

int64_t local_node_agent_pss(struct local_node *local)
{
    (void)local;
    return UNKNOWN;
}

void rank_processes_describe(struct rank_processes *processes, int64_t ppm, struct track *track)
{
    (void)processes, (void)ppm, (void)track;
}

struct gpu_use gpu_peaks_describe(struct gpu_watch *peaks, const struct rank_list *rank_list,
                                  struct arena *arena)
{
    (void)peaks, (void)rank_list, (void)arena;
    return (struct gpu_use){0};
}

/* One rank in four doubles over the day. The others swing by a quarter, within seconds of each
 * other. No two of a sample's sizes move by quite the same amount. */
static struct point sample_of(int32_t rank, int64_t time_ms, unsigned *seed)
{
    int64_t kib = MIB + rank % 7 * 10000 + rand_r(seed) % 4000;

    if (rank % 4 == 0)
        kib += MIB * time_ms / SIMULATED_DAY_MS;
    else
        kib += (time_ms + rank * 100) / SWING_MS % 2 * MIB / 4;
    return (struct point){time_ms, kib * KIB, (kib + 40000 + rand_r(seed) % 200) * KIB,
                          (3 * MIB + kib + rand_r(seed) % 4000) * KIB,
                          rand_r(seed) % 4 ? POINT_ESTIMATED : POINT_MEASURED};
}

static void take_pass(struct watch *watch, int64_t now, unsigned *seed)
{
    const struct rank_list *rank_list = &watch->local->rank_list;
    struct point total = {now, .quality = POINT_ESTIMATED};

    for (size_t i = 0; i < rank_list->count; i++) {
        struct point sample = sample_of((int32_t)i, now, seed);

        series_add(&rank_list->ranks[i]->watched->series, &sample);
        total.pss += sample.pss;
        total.rss += sample.rss;
        total.vsize += sample.vsize;
    }
    series_add(&watch->series[NODE_RANKS], &total);
    series_add(&watch->series[NODE_CHARGE],
               &(struct point){now, total.pss + 300 * MIB, UNKNOWN, UNKNOWN});
    series_add(&watch->series[NODE_DAEMON],
               &(struct point){now, 20 * MIB, 30 * MIB, 200 * MIB, POINT_MEASURED});
}

void day_simulate(struct day *day, unsigned seed, int32_t rank_count, int64_t end_ms,
                  struct sampler_policy sending)
{
    struct local_node local = {.setup = {.policy = sending, .context = day},
                               .rank_list.daemon.pid = sending.is_visitor ? 0 : 99};
    struct watch watch = {&local,
                          &local.rank_list,
                          .cgroup = CGROUP_UNKNOWN,
                          .need.parts = NEED_UNKNOWN,
                          .unseen_rss = UNKNOWN,
                          .running = (size_t)rank_count};

    for (int i = 0; i < NODE_SERIES; i++)
        watch.series[i] = series_start(i == NODE_RANKS, MIN_CHANGE_PPM);
    for (int32_t i = 0; i < rank_count; i++) {
        struct rank *rank = must(arena_alloc(&day->arena, 1, sizeof *rank));

        *rank =
            (struct rank){.step = "simulated", .number = i, .position = (size_t)i, .pid = 4000 + i};
        rank->watched = must(arena_alloc(&day->arena, 1, sizeof *rank->watched));
        rank->watched->ended_ms = UNKNOWN;
        rank->watched->series = series_start(false, MIN_CHANGE_PPM);
        *XAPPEND(local.rank_list.ranks, local.rank_list.count) = rank;
    }
    for (int64_t now = PASS_MS; now <= end_ms; now += PASS_MS) {
        take_pass(&watch, now, &seed);
        watch.now = now;
        send_policy_run(&watch, now == end_ms);
    }
    free(local.rank_list.ranks);
}
