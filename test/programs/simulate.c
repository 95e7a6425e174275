/* simulate MEMPROFILE NODES RANKS: play the launcher and its nodes to the real collector, as in
 * src/pmix. Prints the seconds from the collector's query to its finished report, and its peak
 * memory in KiB. The answers are encoded beforehand, so that only the collector's work is timed. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "record/stream.h"
#include "record/wire.h"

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

static void encode_answer(int32_t node, int32_t count, struct buffer *out)
{
    struct usage *ranks = xcalloc((size_t)count, sizeof *ranks);

    for (int32_t i = 0; i < count; i++)
        ranks[i] = made_up(node * count + i,
                           GIB + ((int64_t)node * 7919 + (int64_t)i * 104729) % 200000 * KIB);
    wire_encode(&(struct entry){ENTRY_READING, .reading = {.node = node,
                                                           .occurrence = UNKNOWN,
                                                           .daemon = made_up(UNKNOWN, 20 * MIB),
                                                           .ranks = ranks,
                                                           .rank_count = (size_t)count,
                                                           .agent_pss = UNKNOWN}},
                out);
    free(ranks);
}

int main(int argc, char **argv)
{
    struct rusage usage;
    int ends[2];

    if (argc != 4 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return 2;
    int32_t nodes = (int32_t)strtol(argv[2], NULL, 10);
    int32_t ranks = (int32_t)strtol(argv[3], NULL, 10);
    if (fork() == 0) {
        dup2(ends[1], 3);
        execl(argv[1], argv[1], "collect", "1ms", NULL);
        _exit(127);
    }
    close(ends[1]);
    collector = ends[0];
    struct buffer *answers = xcalloc((size_t)nodes, sizeof *answers);
    for (int32_t node = 0; node < nodes; node++)
        encode_answer(node, ranks, &answers[node]);
    await(ENTRY_ORDER, ORDER_READ);

    int64_t start = clock_us(CLOCK_MONOTONIC);
    stream_send_entry(collector, &(struct entry){ENTRY_STEP, .step = {.name = "simulated",
                                                                      .size = nodes * ranks}});
    for (int32_t node = 0; node < nodes; node++) {
        char host[16];

        snprintf(host, sizeof host, "n%d", node);
        stream_send_entry(collector,
                          &(struct entry){ENTRY_NODE, .node = {node, host, "prted", 99, 256 * GIB,
                                                               UNKNOWN, NULL, 0}});
    }
    for (int32_t node = 0; node < nodes; node++) {
        stream_send(collector, answers[node].data, answers[node].length);
        buffer_release(&answers[node]);
    }
    await(ENTRY_ORDER, ORDER_STOP);
    int64_t took = clock_us(CLOCK_MONOTONIC) - start;

    stream_send_entry(collector, &(struct entry){.kind = ENTRY_STATUS});
    wait4(-1, NULL, 0, &usage);
    printf("%.3f %ld\n", (double)took / 1e6, usage.ru_maxrss);
    free(answers);
    return 0;
}
