#include "collector/survey.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "record/wire.h"

struct survey *survey_create(int32_t number, int64_t time_ms)
{
    struct survey *survey = xcalloc(1, sizeof *survey);

    *survey = (struct survey){.number = number, .time_ms = time_ms, .round = UNKNOWN};
    return survey;
}

void survey_destroy(struct survey *survey)
{
    if (!survey)
        return;
    for (size_t i = 0; i < survey->node_count; i++)
        buffer_release(&survey->readings[i]);
    free(survey->readings);
    stacks_merge_release(&survey->merge);
    arena_release(&survey->arena);
    free(survey);
}

bool survey_has_node(const struct survey *survey, int32_t node)
{
    return (size_t)node < survey->node_count && survey->readings[node].length > 0;
}

int64_t reading_ranks_pss(const struct reading *reading)
{
    int64_t total = 0;

    for (size_t i = 0; i < reading->rank_count; i++)
        total = sum_known(total, memory_held(usage_memory(&reading->ranks[i])));
    return total;
}

void survey_add(struct survey *survey, const struct entry *reading)
{
    const struct reading *answer = &reading->reading;

    while (survey->node_count <= (size_t)answer->node)
        XAPPEND(survey->readings, survey->node_count);
    wire_encode(reading, &survey->readings[answer->node]);
    survey->reading_bytes += survey->readings[answer->node].length;
    survey->pss = sum_known(survey->pss, reading_ranks_pss(answer));
    for (size_t i = 0; i < answer->rank_count; i++)
        survey->ranks +=
            answer->ranks[i].state == PROCESS_READ || answer->ranks[i].state == PROCESS_UNREADABLE;
}

void survey_close(struct survey *survey, size_t silent_nodes)
{
    survey->has_stacks = job_stacks_sum(&survey->merge, survey->ranks, silent_nodes, &survey->arena,
                                        &survey->stacks);
    survey->stacks.time_ms = survey->time_ms;
}

static bool decode(const struct survey *survey, int32_t node, struct arena *arena,
                   struct entry *entry)
{
    return survey_has_node(survey, node) &&
           wire_decode(survey->readings[node].data, survey->readings[node].length, arena, entry,
                       NULL) == 0;
}

int64_t survey_rank_pss(const struct survey *survey, const struct incident *incident)
{
    struct arena arena = {0};
    struct entry entry;
    int64_t pss = UNKNOWN;
    size_t count = decode(survey, incident->node, &arena, &entry) ? entry.reading.rank_count : 0;

    for (size_t i = 0; i < count; i++)
        if (entry.reading.ranks[i].rank == incident->rank &&
            text_equal(entry.reading.ranks[i].step, incident->step))
            pss = usage_memory(&entry.reading.ranks[i]).pss;
    arena_release(&arena);
    return pss;
}

void survey_record_readings(struct survey *survey, enum stacks_moment moment,
                            struct record_output *output)
{
    struct entry entry = {ENTRY_ROUND,
                          .round = {(int32_t)output->record.snapshot_count, survey->time_ms,
                                    record_output_text(output, MARK_NEAR_PEAK), survey->number,
                                    record_output_text(output, stacks_moment_name(moment))}};

    if (!record_output_add(output, &entry))
        return;
    survey->round = entry.round.index;
    struct arena arrays = {.string_home = &output->record.arena};

    for (size_t node = 0; node < survey->node_count; node++) {
        arena_clear(&arrays);
        if (!decode(survey, (int32_t)node, &arrays, &entry))
            continue;
        entry.reading.round = survey->round;
        entry.reading.mark = NULL;
        entry.reading.occurrence = UNKNOWN;
        record_output_add(output, &entry);
    }
    arena_release(&arrays);
    record_output_flush(output);
}

void survey_record_stacks(const struct survey *survey, enum stacks_moment moment,
                          struct stacks_bounds bounds, struct job_stacks *job_stacks)
{
    struct stacks stacks = survey->stacks;

    stacks.moment = moment;
    stacks.round = moment == MOMENT_PASSING ? (int32_t)UNKNOWN : survey->round;
    if (survey->has_stacks && job_stacks->names)
        job_stacks_record(job_stacks, &stacks, bounds);
}
