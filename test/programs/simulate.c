/* simulate MEMPROFILE NODES RANKS [pmix|agent DAYS]: play the launcher and its nodes to the real
 * collector, as in src/transport/pmix, for a snapshot or watched days. Prints the seconds from
 * the first message to the finished report, the collector's peak memory in KiB, and its CPU
 * seconds. A snapshot's answers are encoded beforehand, so that only the collector's work is timed.
 * With MEMPROFILE_DETAIL set, they have mappings and stacks.
 *
 * simulate --parts USER NODES RANKS MINUTES: write the parts of a site's job 1 in this folder.
 *
 * simulate --measure COMMAND...: print the last two figures of that command. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "record/stacks_merge.h"
#include "record/stream.h"
#include "record/wire.h"
#include "record/writer.h"
#include "simulated_day.h"

/* Each node has more sites than the room that a large job gives it. Half are the same on all, and
 * half are those of its kind of node, so the job has 6,630 in all. */
enum {
    SITES = 260,
    DEPTH = 16,
    OWN_FRAMES = 4, /* the innermost of a site; the others are all sites' */
    NODE_KINDS = 50,
    MAPPINGS = 30,
    SINGLED = 5,
    DAY_KINDS = 8, /* nodes of one kind send the same, at other times */
};
#define ROOM (128 * KIB)

static int collector;

static void await(enum entry_kind kind, enum order_kind order)
{
    struct buffer message = {0};
    struct arena arena = {0};
    struct entry entry;

    do {
        if (stream_receive(collector, &message) < 0 ||
            wire_decode(message.data, message.length, &arena, &entry, NULL) < 0)
            exit(1);
    } while (entry.kind != kind || (kind == ENTRY_ORDER && entry.order.kind != order));
    arena_release(&arena);
    buffer_release(&message);
}

static struct usage made_up(int32_t rank, int64_t pss)
{
    return (struct usage){
        "simulated",
        rank,
        4000 + rank % 30000,
        1,
        PROCESS_READ,
        {pss, pss - 9 * MIB, 4 * MIB, 5 * MIB, pss + 40 * MIB, pss + 41 * MIB, 3 * pss, 0, 0},
        .binding = "0-63"};
}

static void encode_stacks(int32_t node, int32_t count, struct buffer *out)
{
    static struct frame frames[SITES * OWN_FRAMES + DEPTH];
    static struct frame_index indexes[SITES][DEPTH];
    static struct site sites[SITES];
    static struct site_share shares[SITES];
    struct rank_sites singled[SINGLED];
    struct arena arena = {0};
    char ranks[32];
    struct rank_set holder = {"simulated", ranks};

    snprintf(ranks, sizeof ranks, "%d-%d", node * count, (node + 1) * count - 1);
    for (size_t i = 0; i < COUNT_OF(frames); i++) {
        bool is_common = i < DEPTH || (i - DEPTH) / OWN_FRAMES % 2 == 0;

        frames[i] = (struct frame){.line = UNKNOWN,
                                   .module = "/simulated/projects/ocean/build/bin/model",
                                   .offset = 4096 + 64 * (int64_t)i +
                                             (is_common ? 0 : node % NODE_KINDS * MIB),
                                   .build_id = "0123456789abcdef0123456789abcdef01234567"};
    }
    for (int32_t i = 0; i < SITES; i++) {
        int64_t each = 160 * MIB / (i + 1) + node % 997 * 4 * KIB;

        for (int32_t j = 0; j < DEPTH; j++)
            indexes[i][j].index = j < OWN_FRAMES ? DEPTH + i * OWN_FRAMES + j : j;
        sites[i] = (struct site){.kind = SITE_HEAP,
                                 .frames = indexes[i],
                                 .frame_count = DEPTH,
                                 .resident = each * count,
                                 .requested = each * count,
                                 .error = each / 50,
                                 .holders = &holder,
                                 .holder_count = 1,
                                 .largest_step = "simulated",
                                 .largest_rank = node * count,
                                 .largest_resident = each};
        shares[i] = (struct site_share){i, each, each};
    }
    for (int32_t i = 0; i < SINGLED; i++)
        singled[i] = (struct rank_sites){"simulated", node * count + i, shares, SITES};
    struct entry entry = {ENTRY_STACKS, .stacks = {.node = node,
                                                   .occurrence = UNKNOWN,
                                                   .rank_count = count,
                                                   .frames = frames,
                                                   .frame_count = COUNT_OF(frames),
                                                   .sites = sites,
                                                   .site_count = SITES,
                                                   .singled = singled,
                                                   .singled_count = (size_t)min64(SINGLED, count)}};
    if (stacks_reduce(&entry.stacks, (struct stacks_bounds){SITES, SINGLED, ROOM}, &arena,
                      &entry.stacks) < 0)
        exit(1);
    wire_encode(&entry, out);
    arena_release(&arena);
}

static void encode_answer(int32_t node, int32_t count, size_t mapping_count, struct buffer *out)
{
    static char names[MAPPINGS][24];
    struct mapping mappings[MAPPINGS];
    struct usage *ranks = xcalloc((size_t)count, sizeof *ranks);

    for (int32_t i = 0; i < count; i++)
        ranks[i] = made_up(node * count + i,
                           GIB + ((int64_t)node * 7919 + (int64_t)i * 104729) % 200000 * KIB);
    for (size_t i = 0; i < mapping_count; i++) {
        snprintf(names[i], sizeof names[i], "libmodel%zu.so", i);
        mappings[i] = (struct mapping){MAPPING_FILE, names[i], 600 * KIB};
    }
    wire_encode(&(struct entry){ENTRY_READING, .reading = {.node = node,
                                                           .occurrence = UNKNOWN,
                                                           .daemon = made_up(UNKNOWN, 20 * MIB),
                                                           .ranks = ranks,
                                                           .rank_count = (size_t)count,
                                                           .daemon_mappings = mappings,
                                                           .daemon_mapping_count = mapping_count,
                                                           .rank_mappings = mappings,
                                                           .rank_mapping_count = mapping_count,
                                                           .agent_pss = UNKNOWN}},
                out);
    free(ranks);
}

static void introduce(int32_t nodes, int32_t ranks)
{
    stream_send_entry(collector, &(struct entry){ENTRY_STEP, .step = {.name = "simulated",
                                                                      .size = nodes * ranks}});
    for (int32_t node = 0; node < nodes; node++) {
        char host[16];

        snprintf(host, sizeof host, "n%d", node);
        stream_send_entry(collector,
                          &(struct entry){ENTRY_NODE, .node = {node, host, "prted", 99, 256 * GIB,
                                                               UNKNOWN, NULL, 0}});
    }
}

/* Both return the microseconds that they took. */

static int64_t play_snapshot(int32_t nodes, int32_t ranks)
{
    struct buffer *answers = xcalloc((size_t)nodes, sizeof *answers);
    struct buffer *stacks = xcalloc((size_t)nodes, sizeof *stacks);
    bool in_detail = getenv("MEMPROFILE_DETAIL");

    for (int32_t node = 0; node < nodes; node++) {
        encode_answer(node, ranks, in_detail ? MAPPINGS : 0, &answers[node]);
        if (in_detail)
            encode_stacks(node, ranks, &stacks[node]);
    }
    await(ENTRY_ORDER, ORDER_READ);
    int64_t start = clock_us(CLOCK_MONOTONIC);

    introduce(nodes, ranks);
    for (int32_t node = 0; node < nodes; node++) {
        if (in_detail)
            stream_send(collector, stacks[node].data, stacks[node].length);
        buffer_release(&stacks[node]);
        stream_send(collector, answers[node].data, answers[node].length);
        buffer_release(&answers[node]);
    }
    await(ENTRY_ORDER, ORDER_STOP);
    int64_t took = clock_us(CLOCK_MONOTONIC) - start;

    stream_send_entry(collector, &(struct entry){.kind = ENTRY_STATUS});
    free(answers);
    free(stacks);
    return took;
}

static void number_ranks(struct entry *update, int32_t node, int32_t ranks)
{
    for (size_t i = 0; i < update->update.track_count; i++) {
        struct track *track = &update->update.tracks[i];

        if (track->kind == TRACK_RANK)
            track->rank = node * ranks + track->rank % ranks;
    }
}

/* A clock that stands still at sending makes the collector keep the day's times. Each node's is at
 * another value, so that their points do not fall together. */
static void send_as(struct entry *update, int32_t node, int32_t ranks)
{
    update->sent_ms = (int64_t)node * 7919 % 4999;
    update->update.node = node;
    number_ranks(update, node, ranks);
    stream_send_entry(collector, update);
}

static int64_t play_day(int32_t nodes, int32_t ranks, int length, bool by_agent)
{
    static struct day days[DAY_KINDS];
    size_t most = 0;

    await(ENTRY_STATUS, 0);
    for (unsigned i = 0; i < DAY_KINDS; i++) {
        day_simulate(&days[i], i, ranks, (int64_t)length * SIMULATED_DAY_MS,
                     (struct sampler_policy){.message_allowance = by_agent
                                                                      ? CHEAP_MESSAGE_ALLOWANCE
                                                                      : COSTLY_MESSAGE_ALLOWANCE,
                                             .thins_timelines = !by_agent});
        most = days[i].count > most ? days[i].count : most;
    }
    int64_t start = clock_us(CLOCK_MONOTONIC);

    introduce(nodes, ranks);
    for (size_t i = 0; i < most; i++)
        for (int32_t node = 0; node < nodes; node++)
            if (i < days[node % DAY_KINDS].count)
                send_as(&days[node % DAY_KINDS].updates[i], node, ranks);
    stream_send_entry(collector, &(struct entry){.kind = ENTRY_STATUS});
    await(ENTRY_STATUS, 0);
    return clock_us(CLOCK_MONOTONIC) - start;
}

static void write_part(FILE *out, struct run run, int32_t node, int32_t ranks,
                       const struct day *day)
{
    struct end end = {OUTCOME_UNKNOWN, UNKNOWN, day->updates[day->count - 1].update.time_ms,
                      UNKNOWN};
    char host[16];

    snprintf(host, sizeof host, "n%d", node);
    run.started_unix_ms += (int64_t)node * 7919 % 4999;
    record_write(out, &(struct entry){ENTRY_RUN, .run = run});
    record_write(out, &(struct entry){ENTRY_NODE, .node = {0, host, NULL, UNKNOWN, 256 * GIB,
                                                           UNKNOWN, .scheduler_job = "1"}});
    record_write(
        out, &(struct entry){ENTRY_STEP, .step = {"simulated", UNKNOWN, run.hosts, "1", "model"}});
    for (size_t i = 0; i < day->count; i++) {
        number_ranks(&day->updates[i], node, ranks);
        record_write(out, &day->updates[i]);
    }
    if (node == 0) {
        record_write(out,
                     &(struct entry){ENTRY_SCHEDULER, .scheduler = {"Slurm", "cgroup", .job = "1",
                                                                    .state = "COMPLETED"}});
        end.outcome = OUTCOME_FINISHED;
    }
    record_write(out, &(struct entry){ENTRY_END, .end = end});
}

static int write_parts(const char *user, int32_t nodes, int32_t ranks, int64_t length_ms)
{
    static struct day days[DAY_KINDS];
    char hosts[32], name[256];
    struct run run = {RECORD_FORMAT_VERSION,     .user = user,
                      .first_timer_ms = UNKNOWN, .sampling = {.watch = true, .interval_ms = 100},
                      .scheduler_job = "1",      .hosts = hosts};

    snprintf(hosts, sizeof hosts, "n[0-%d]", nodes - 1);
    for (int32_t node = 0; node < nodes; node++) {
        if (node < DAY_KINDS)
            day_simulate(&days[node], (unsigned)node, ranks, length_ms, SITE_POLICY);
        snprintf(name, sizeof name, "%s.1.part-n%d.0.jsonl", user, node);
        FILE *out = must(fopen(name, "we"));

        write_part(out, run, node, ranks, &days[node % DAY_KINDS]);
        if (fclose(out) != 0)
            return 1;
    }
    return 0;
}

static int print_cost(void)
{
    struct rusage usage;
    int status;

    if (wait4(-1, &status, 0, &usage) < 0)
        return 1;
    printf("%ld %.3f\n", usage.ru_maxrss,
           (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
               (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6);
    return status != 0;
}

int main(int argc, char **argv)
{
    int ends[2];

    if (argc > 2 && strcmp(argv[1], "--measure") == 0) {
        if (fork() > 0)
            return print_cost();
        execvp(argv[2], argv + 2);
        return 127;
    }
    if (argc > 5 && strcmp(argv[1], "--parts") == 0)
        return write_parts(argv[2], (int32_t)strtol(argv[3], NULL, 10),
                           (int32_t)strtol(argv[4], NULL, 10), strtol(argv[5], NULL, 10) * 60000);
    if (argc < 4 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return 2;
    int32_t nodes = (int32_t)strtol(argv[2], NULL, 10);
    int32_t ranks = (int32_t)strtol(argv[3], NULL, 10);
    const char *day = argc > 5 ? argv[4] : NULL;

    if (fork() == 0) {
        dup2(ends[1], 3);
        execl(argv[1], argv[1], "collect", day ? "watch" : "1ms", NULL);
        _exit(127);
    }
    close(ends[1]);
    collector = ends[0];
    int64_t took_us =
        day ? play_day(nodes, ranks, (int)strtol(argv[5], NULL, 10), strcmp(day, "agent") == 0)
            : play_snapshot(nodes, ranks);

    printf("%.3f ", (double)took_us / 1e6);
    return print_cost();
}
