/* top_redraw NODES RANKS: the work of `top` between two screens, on a simulated job of an hour.
 * Before each redraw, NEWS nodes append an update of all their ranks to the file "record". Prints
 * the median and the longest redraw of each view, in ms, and the updates that can be read in a
 * second. ncurses draws for an xterm of 80 by 24, into /dev/null. */
#include <curses.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "record/reader.h"
#include "record/writer.h"
#include "view/top/top.h"

enum {
    NODE_POINTS = 100,
    RANK_POINTS = 10,
    HOUR_MS = 3600000,
    NEWS = 100,
    REDRAWS = 21
};

static FILE *out;
static struct record record = {.timelines.room = ROOM_FOR_SUMMARY};
static int ranks;

static struct track track_of(int rank, int64_t from_ms, int64_t to_ms, size_t count, int64_t size)
{
    struct point *points = must(arena_alloc(&record.arena, count, sizeof *points));

    for (size_t i = 0; i < count; i++) {
        int64_t time_ms = from_ms + (to_ms - from_ms) * (int64_t)(i + 1) / (int64_t)count;
        int64_t bytes = size + size / HOUR_MS * time_ms;

        points[i] = (struct point){time_ms, bytes, bytes, bytes, POINT_MEASURED};
    }
    return (struct track){rank < 0 ? TRACK_NODE : TRACK_RANK,
                          "s",
                          rank,
                          .ended_ms = UNKNOWN,
                          .points = points,
                          .point_count = count};
}

static struct entry update_of(int node, int64_t from_ms, int64_t to_ms)
{
    struct track *tracks = must(arena_alloc(&record.arena, (size_t)ranks + 1, sizeof *tracks));

    tracks[ranks] = track_of(-1, from_ms, to_ms, from_ms ? 1 : NODE_POINTS, ranks * GIB);
    for (int i = 0; i < ranks; i++)
        tracks[i] = track_of(node * ranks + i, from_ms, to_ms, from_ms ? 1 : RANK_POINTS,
                             GIB + (node * 7919 + i * 104729) % 1000 * KIB);
    return (struct entry){ENTRY_UPDATE, .update = {node, to_ms, false, tracks, (size_t)ranks + 1}};
}

static void add(struct entry entry)
{
    if (record_add(&record, &entry, NULL) < 0)
        abort();
}

static void put(int line, enum top_style style, const char *text)
{
    attrset(style == STYLE_SELECTED ? A_REVERSE : A_NORMAL);
    mvaddstr(line, 0, text);
}

static int compare_times(const void *a, const void *b)
{
    return compare64(*(const int64_t *)a, *(const int64_t *)b);
}

int main(int argc, char **argv)
{
    static struct top_view live = {.job.record = &record};
    struct top_state state = {.sort = COLUMN_NOW};
    struct record_reader reader = {.record = &record};
    int nodes = argc == 3 ? (int)strtol(argv[1], NULL, 10) : 0;
    int64_t reading_us = 0;
    int sent = 0;

    if (nodes <= 0 || !(out = fopen("record", "we")) ||
        (reader.fd = record_open("record", NULL)) < 0 ||
        !newterm("xterm", must(fopen("/dev/null", "we")), stdin))
        return 2;
    ranks = (int)strtol(argv[2], NULL, 10);
    add((struct entry){ENTRY_RUN, .run = {1, .sampling.watch = true}});
    add((struct entry){ENTRY_SCHEDULER, .scheduler.name = "Slurm"});
    for (int i = 0; i < nodes; i++) {
        add((struct entry){ENTRY_NODE,
                           .node = {i, xasprintf("n%d", i), .reserved_bytes = 4 * ranks * GIB}});
        add(update_of(i, 0, HOUR_MS));
    }
    top_update(&live, 0);
    for (; state.level < LEVEL_PROCESSES; state.level++) {
        int64_t times_us[REDRAWS];

        for (int i = 0; i < REDRAWS; i++) {
            for (int j = 0; j < NEWS; j++, sent++) {
                struct entry entry = update_of(sent % nodes, HOUR_MS, HOUR_MS + sent + 1);

                record_write(out, &entry);
            }
            fflush(out);
            int64_t start_us = clock_us(CLOCK_THREAD_CPUTIME_ID);

            if (record_reader_follow(&reader, NEVER, NULL) < 0)
                return 2;
            reading_us += thread_cpu_us() - start_us;
            top_update(&live, 0);
            erase();
            top_draw(&(struct top_screen){80, 24, false, NULL, put}, &live, &state);
            refresh();
            times_us[i] = thread_cpu_us() - start_us;
        }
        qsort(times_us, REDRAWS, sizeof *times_us, compare_times);
        printf("%d %d ", (int)(times_us[REDRAWS / 2] / 1000), (int)(times_us[REDRAWS - 1] / 1000));
    }
    printf("%.0f\n", sent * 1e6 / (double)reading_us);
    return record.damaged || live.present.time_ms != HOUR_MS + sent || !live.soonest;
}
