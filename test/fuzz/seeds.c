/* seeds TARGET FOLDER: write those of a target's seeds that hold our wire format. The product
 * encodes them, so they follow it when it changes. */
#include <string.h>
#include <unistd.h>

#include "fuzz.h"
#include "launchers/variables.h"
#include "record/wire.h"
#include "transport/stdio/lines.h"
#include "transport/tcp/credentials.h"

static void save(const char *name, struct buffer *seed)
{
    FILE *file = fopen(name, "w");

    REQUIRE(file && fwrite(seed->data, seed->length, 1, file) == 1 && fclose(file) == 0);
    buffer_release(seed);
}

static void add(struct buffer *seed, struct entry entry)
{
    wire_encode(&entry, seed);
    buffer_add_text(seed, WIRE_SEPARATOR);
}

/* The empty message at the end has the collector's loop turn, which fires its timer. */
static void add_start(struct buffer *seed)
{
    struct numa_node numa = {0, 64 * GIB, "0-15"};

    add(seed, (struct entry){ENTRY_EXPECT, .expect = {2, "n2", NULL}});
    add(seed, (struct entry){ENTRY_NODE, .node = {1, "n1", "prted", 9, 64 * GIB, GIB, &numa, 1}});
    add(seed, (struct entry){ENTRY_STEP, .step = {"7.0", 2, "n[1-2]", "7", "app"}});
    buffer_add_text(seed, WIRE_SEPARATOR);
}

static void write_snapshot(void)
{
    struct usage rank = {
        .step = "7.0", .pid = 10, .processes = 1, .memory = {.pss = 96 * MIB, .rss = 99 * MIB}};
    struct mapping heap = {MAPPING_HEAP, "[heap]", 96 * MIB};
    struct reading reading = {.node = 1,
                              .daemon = {.rank = UNKNOWN, .memory.pss = 5 * MIB},
                              .ranks = &rank,
                              .rank_count = 1,
                              .rank_mappings = &heap,
                              .rank_mapping_count = 1};
    struct buffer seed = {0};

    add_start(&seed);
    add(&seed, (struct entry){ENTRY_READING, .reading = reading});
    reading.round = UNKNOWN;
    reading.mark = "setup";
    reading.occurrence = 1;
    add(&seed, (struct entry){ENTRY_READING, .reading = reading});
    save("snapshot", &seed);
}

static void write_watch(void)
{
    struct point points[] = {{0, MIB, 2 * MIB, GIB, POINT_MEASURED},
                             {100, 96 * MIB, 99 * MIB, GIB, POINT_ESTIMATED}};
    struct statistics statistics = {
        .samples = 2, .pss = {96 * MIB, MIB, 9 * MIB}, .rss = {99 * MIB, 2 * MIB, 9 * MIB}};
    struct track tracks[] = {
        {.kind = TRACK_NODE,
         .earlier_hwm = UNKNOWN,
         .rank = UNKNOWN,
         .statistics = statistics,
         .points = points,
         .point_count = 2},
        {.kind = TRACK_RANK,
         .earlier_hwm = UNKNOWN,
         .step = "7.0",
         .statistics = statistics,
         .points = points,
         .point_count = 2},
    };
    struct buffer seed = {0};

    add_start(&seed);
    add(&seed, (struct entry){ENTRY_TALLY, .tally = {1, UNKNOWN, 96 * MIB}});
    add(&seed, (struct entry){ENTRY_TALLY, .tally = {1, 1, 96 * MIB}});
    add(&seed, (struct entry){ENTRY_UPDATE,
                              .update = {1, 200, true, tracks, 2, .cgroup = CGROUP_UNKNOWN}});
    add(&seed,
        (struct entry){ENTRY_INCIDENT, .incident = {INCIDENT_OOM, 1, 200, "7.0", .limit = GIB}});
    add(&seed, (struct entry){ENTRY_FINISHED, .finished = {1, &(struct rank_id){"7.0", 0}, 1}});
    buffer_add_text(&seed, "\1");
    save("watch", &seed);
}

/* At a timer, a mark, a detailed reading that the node began, and a limit. */
static void write_stacks(void)
{
    struct frame frames[] = {{"solve", "app.py", 3, .offset = UNKNOWN}, {.function = "main"}};
    struct frame_index indexes[] = {{0}, {1}};
    struct rank_set holder = {"7.0", "0,2-3"};
    struct site sites[] = {{SITE_HEAP, false, indexes, 2, 90 * MIB, GIB, MIB, &holder, 1, "7.0", 0,
                            90 * MIB, .label = "grid"},
                           {.kind = SITE_UNKNOWN, .resident = 6 * MIB, .requested = UNKNOWN}};
    struct rank_sites singled = {"7.0", 0, &(struct site_share){0, 90 * MIB, GIB}, 1};
    struct usage rank = {.step = "7.0", .memory.pss = 96 * MIB};
    struct round rounds[] = {{.index = 0},
                             {UNKNOWN, .mark = "setup", .occurrence = 1},
                             {UNKNOWN, .mark = MARK_NEAR_PEAK, .occurrence = UNKNOWN},
                             {UNKNOWN, .mark = MARK_NEAR_PEAK, .occurrence = 2}};
    struct buffer seed = {0};

    add_start(&seed);
    add(&seed, (struct entry){ENTRY_NEW_HIGH, .new_high = {1, 96 * MIB, true, true}});
    for (const struct round *round = rounds; round < rounds + COUNT_OF(rounds); round++) {
        if (round->occurrence == 2)
            add(&seed, (struct entry){ENTRY_INCIDENT, .incident = {INCIDENT_RANK_LIMIT, 1, 200,
                                                                   "7.0", .limit = MIB}});
        add(&seed,
            (struct entry){ENTRY_STACKS,
                           .stacks = {1, MOMENT_ROUND, round->index, round->mark, round->occurrence,
                                      100, 1, 0, NULL, frames, 2, sites, 2, &singled, 1}});
        add(&seed, (struct entry){ENTRY_READING,
                                  .reading = {1, round->index, round->mark, round->occurrence,
                                              .ranks = &rank, .rank_count = 1}});
    }
    save("stacks", &seed);
}

/* Between a sampler and its GPU helper. */
static void write_gpu(void)
{
    struct gpu_process process = {"7.0", 0, 10};
    struct gpu_device device = {"GPU-1", "A card", 80 * GIB, 2 * GIB, GIB, NULL};
    struct gpu_share share = {"7.0", 0, "GPU-1", GIB};
    struct buffer seed = {0};

    add(&seed, (struct entry){ENTRY_GPU_QUESTION, .gpu_question = {&process, 1}});
    add(&seed,
        (struct entry){ENTRY_GPU_ANSWER, .gpu_answer = {{&device, 1, &share, 1, NULL}, MIB, 900}});
    save("gpu", &seed);
}

static void write_contact(void)
{
    struct credentials credentials = {.run = "0123456789abcdef",
                                      .sampling.interval_ms = 100,
                                      .host = "head",
                                      .addresses = {"127.0.0.1:4000", "[::1]:4000"},
                                      .address_count = 2};
    struct buffer seed = {0};

    buffer_add_text(&seed, CREDENTIALS_VARIABLE "=");
    buffer_add_text(&seed, credentials_text(&credentials));
    save("contact", &seed);
}

/* These orders and settings would end a job, were they obeyed. */
static void write_lines(void)
{
    static const enum order_kind kinds[] = {ORDER_FREEZE, ORDER_STOP, ORDER_READ};
    struct buffer lines = {0};
    FILE *file = fopen("orders", "w");

    REQUIRE(file);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct buffer message = {0};

        wire_encode(&(struct entry){ENTRY_ORDER, .order = {.kind = kinds[i], .round = (int32_t)i}},
                    &message);
        lines_add_message(&lines, SENDER_ATTACH, message.data, message.length);
        buffer_release(&message);
    }
    fputs(buffer_text(&lines), file);
    REQUIRE(fclose(file) == 0 && (file = fopen("sampling", "w")));
    buffer_drop(&lines, lines.length);
    sampling_format(&(struct sampling){.watch = true,
                                       .interval_ms = 10,
                                       .cpu_budget_ppm = 10000,
                                       .timeout_ms = 60000,
                                       .limits = {.rank = 1, .node = 1, .job = 1}},
                    &lines);
    fputs(buffer_text(&lines), file);
    REQUIRE(fclose(file) == 0);
    buffer_release(&lines);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3 && chdir(argv[2]) == 0);
    if (strcmp(argv[1], "wire") == 0) {
        write_snapshot();
        write_watch();
        write_stacks();
        write_gpu();
    } else if (strcmp(argv[1], "settings") == 0) {
        write_contact();
    } else if (strcmp(argv[1], "lines") == 0) {
        write_lines();
    }
    return 0;
}
