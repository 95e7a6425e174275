/* Which sites were growing steadily when they were read, as a leak does. */
#include <math.h>
#include <stdlib.h>

#include "analysis/stacks/sites.h"
#include "base/alloc.h"
#include "base/text.h"
#include "record/stacks_merge.h"

enum {
    FEWEST_READINGS = 3,
    WANTED_READINGS = 5,
    MOST_READINGS = 16,
    SHORTEST_SPAN_MS = 1000,
    LEAST_GROWTH = MIB,
    LEAST_GROWTH_PERCENT = 1,
    DEVIATIONS = 3
};

/* What one site held in one reading. */
struct level {
    double time_s;
    double bytes;
    double variance;
};

struct source {
    const struct stacks *stacks;
    const struct rank_sites *rank;
};

/* Fewer ranks, or fewer sampled ones, would make every site seem to have grown since. */
static bool find_source(const struct site_list *list, const struct stacks *stacks,
                        struct source *source)
{
    *source = (struct source){stacks, NULL};
    if (stacks->site_count == 0 || stacks->time_ms < 0)
        return false;
    if (!list->rank)
        return stacks->rank_count == list->stacks->rank_count &&
               stacks->unsampled_count == list->stacks->unsampled_count;
    for (size_t i = 0; i < stacks->singled_count && !source->rank; i++)
        if (stacks->singled[i].rank == list->rank->rank &&
            text_equal(stacks->singled[i].step, list->rank->step))
            source->rank = &stacks->singled[i];
    return source->rank;
}

static int compare_times(const void *left, const void *right)
{
    const struct source *a = left, *b = right;
    int order = compare64(a->stacks->time_ms, b->stacks->time_ms);

    return order ? order : compare64(a->stacks - b->stacks, 0);
}

/* The readings to judge by, the latest first, which is the list's own. They cover the second half
 * of the time, which is clear of start-up, or more if that has too few. */
static size_t choose_earlier(const struct site_list *list, const struct source *all, size_t count,
                             struct source chosen[static MOST_READINGS])
{
    int64_t now_ms = list->stacks->time_ms;
    int64_t half_ms = max64((now_ms - all[0].stacks->time_ms) / 2, SHORTEST_SPAN_MS);
    size_t taken = 1;

    chosen[0] = (struct source){list->stacks, list->rank};
    for (size_t i = count; i-- > 0 && taken < MOST_READINGS;) {
        int64_t last_ms = chosen[taken - 1].stacks->time_ms;

        if (taken >= WANTED_READINGS && now_ms - last_ms >= half_ms)
            break;
        if (last_ms - all[i].stacks->time_ms > half_ms / (MOST_READINGS - 1))
            chosen[taken++] = all[i];
    }
    return taken;
}

/* `rows` leads from the key of a site to its levels. */
static void read_levels(const struct source *source, enum site_grouping by,
                        const struct table *rows, size_t column)
{
    SCOPED(site_list) then;

    site_list_build(&then, source->stacks, source->rank, by);
    uint64_t *keys = site_list_keys(&then, SITE_IN_RUN);

    for (size_t i = 0; i < then.count; i++) {
        struct level *row = table_get(rows, &keys[i], sizeof *keys);

        if (!row)
            continue;
        row[column].bytes += (double)then.sites[i].resident;
        row[column].variance += pow((double)max64(then.sites[i].error, 0), 2);
    }
    free(keys);
}

/* A block that was sampled stays sampled, so two readings share the error of what both hold. */
static double noise_between(const struct level *a, const struct level *b)
{
    return DEVIATIONS * sqrt(fabs(a->variance - b->variance));
}

static double rate_between(const struct level *early, const struct level *late)
{
    return (late->bytes - early->bytes) / (late->time_s - early->time_s);
}

/* `levels` has the latest first. It must have risen by more than noise, without falling on the way,
 * still at a fair rate when its largest step is left out, and also in the last third. */
static double steady_rate(const struct level *levels, size_t count)
{
    const struct level *last = &levels[0], *first = &levels[count - 1], *recent = &levels[1];
    double rise = last->bytes - first->bytes, span = last->time_s - first->time_s;
    double step = 0, step_span = 0;

    if (rise < fmax(LEAST_GROWTH, last->bytes * LEAST_GROWTH_PERCENT / 100) ||
        rise < DEVIATIONS * sqrt(fmax(first->variance, last->variance)))
        return 0;
    for (size_t i = 1; i < count; i++) {
        double change = levels[i - 1].bytes - levels[i].bytes;

        if (-change > rise / 10 + noise_between(&levels[i - 1], &levels[i]))
            return 0;
        if (change > step) {
            step = change;
            step_span = levels[i - 1].time_s - levels[i].time_s;
        }
        if (last->time_s - levels[i - 1].time_s < span / 3)
            recent = &levels[i];
    }
    double rate = rise / span, other_rate = (rise - step) / (span - step_span);

    if (other_rate < rate / 2 || rate_between(recent, last) < rate / 3)
        return 0;
    /* A step that stands out from the rest, such as the first, is no part of the rate. */
    return step / step_span > 2 * other_rate ? other_rate : rate;
}

/* A job's peak is often the end of its start-up, as only a later reading can tell. */
static bool levelled_off(const struct level *now, const struct level *later, double rate)
{
    return later->bytes > now->bytes / 2 && rate_between(now, later) < rate / 10;
}

static void judge(struct site_list *list, const struct source *sources, size_t count,
                  bool has_later)
{
    size_t width = count + has_later;
    struct level *levels = xcalloc(list->count, width * sizeof *levels);
    uint64_t *keys = site_list_keys(list, SITE_IN_RUN);
    SCOPED(table) rows = {0};

    for (size_t i = list->count; i-- > 0;)
        xtable_put(&rows, &keys[i], sizeof *keys, &levels[i * width]);
    for (size_t column = 0; column < width; column++) {
        read_levels(&sources[column], list->by, &rows, column);
        for (size_t i = 0; i < list->count; i++)
            levels[i * width + column].time_s =
                (double)(sources[column].stacks->time_ms - list->stacks->time_ms) / 1000;
    }
    for (size_t i = 0; i < list->count; i++) {
        const struct level *row = &levels[i * width];
        double rate = steady_rate(row, count);

        /* The remainder depends on how many sites each reading kept. Of sites with one key, the
         * largest stands for all. */
        if (text_equal(list->sites[i].own.function, STACKS_REMAINDER) ||
            table_get(&rows, &keys[i], sizeof *keys) != row)
            continue;
        /* A file grows only as it is read in. */
        if (rate > 0 && (list->sites[i].site->kind == SITE_FILE ||
                         site_is_profilers(list->stacks, list->sites[i].site)))
            rate = 0;
        list->sites[i].growth = has_later && levelled_off(row, &row[count], rate) ? 0 : rate;
    }
    free(keys);
    free(levels);
}

void sites_add_growth(struct site_list *list, const struct record *record)
{
    struct source *all = xcalloc(record->stacks_count, sizeof *all);
    struct source chosen[MOST_READINGS + 1];
    int64_t now_ms = list->stacks->time_ms;
    size_t count = 0;

    for (size_t i = 0; i < record->stacks_count; i++)
        count += find_source(list, &record->stacks[i], &all[count]);
    SORT(all, count, compare_times);

    size_t taken = count > 0 && now_ms >= 0 ? choose_earlier(list, all, count, chosen) : 0;
    int64_t span_ms = taken >= FEWEST_READINGS ? now_ms - chosen[taken - 1].stacks->time_ms : 0;

    if (span_ms >= SHORTEST_SPAN_MS) {
        chosen[taken] = all[count - 1];
        judge(list, chosen, taken,
              list->stacks->moment == MOMENT_PEAK &&
                  chosen[taken].stacks->time_ms - now_ms >= span_ms / 2);
    }
    free(all);
}
