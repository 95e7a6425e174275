#include "record/record.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "record/schema.h"
#include "record/stacks_merge.h"

/* The record's lists are in its arena. */
#define ADD_TO(list, count) ((__typeof__(list))must(ARENA_APPEND(&record->arena, list, count)))

static void *keep(struct arena *arena, const void *value, size_t size)
{
    return memcpy(must(arena_alloc(arena, 1, size)), value, size);
}

static void keep_fields(struct arena *arena, const struct schema *schema, char *base)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        size_t count;

        if (field->type == FIELD_TEXT && field_text(field, base))
            field_set_text(field, base, must((void *)arena_text(arena, field_text(field, base))));
        if (field->type == FIELD_STRUCT)
            keep_fields(arena, field->schema(), base + field->offset);
        if (field->type != FIELD_ARRAY)
            continue;
        const char *items = field_items(field, base, &count);
        char *copy = count ? keep(arena, items, count * field->schema()->size) : NULL;

        for (size_t j = 0; j < count; j++)
            keep_fields(arena, field->schema(), copy + j * field->schema()->size);
        field_set_items(field, base, copy, count);
    }
}

void entry_keep(struct entry *entry, struct arena *arena)
{
    keep_fields(arena, entry_fields[entry->kind].schema(), (char *)&entry->run);
}

const char *record_text(struct record *record, const char *text)
{
    return text ? must((void *)arena_text(&record->arena, text)) : NULL;
}

size_t record_launched_steps(const struct record *record)
{
    return record->step_count -
           (table_get(&record->step_names, STEP_COMMAND, strlen(STEP_COMMAND)) != NULL);
}

const struct node *record_node(const struct record *record, int64_t id)
{
    return id >= 0 && (size_t)id < record->node_count ? record->nodes[id] : NULL;
}

const char *record_program(const struct record *record)
{
    const char *program = NULL;

    for (size_t i = 0; i < record->step_count; i++) {
        const struct step *step = &record->steps[i];

        if (step->command && *step->command && (!program || text_equal(step->name, STEP_COMMAND)))
            program = step->command;
    }
    return program;
}

const char *record_scheduler_job(const struct record *record)
{
    for (size_t i = 0; i < record->step_count; i++)
        if (record->steps[i].scheduler_job)
            return record->steps[i].scheduler_job;
    return record->run.scheduler_job;
}

const struct reading *snapshot_reading(const struct snapshot *snapshot, int32_t node)
{
    return table_get(&snapshot->by_node, &node, sizeof node);
}

static int add_run(struct record *record, const struct run *run, struct error *error)
{
    if (record->run.format_version)
        return fail(error, "a second run starts here; a record holds one");
    if (run->format_version < 1)
        return fail(error, "the run has no format_version");
    record->run = *run;
    record->end = END_UNKNOWN;
    return 0;
}

/* Without a job, it is the key of the host's latest reservation. */
static const char *reservation_key(struct record *record, const char *job, const char *host)
{
    char key[320];

    snprintf(key, sizeof key, "%.32s %.*s", job ? job : "", (int)host_short_length(host), host);
    return record_text(record, key);
}

static void find_reservation(struct record *record, struct node *node)
{
    const char *names[] = {node->host, node->scheduler_host};

    for (size_t i = 0; i < COUNT_OF(names) && names[i] && node->reserved_bytes <= 0; i++) {
        const char *key = reservation_key(record, node->scheduler_job, names[i]);
        const struct reservation *found = table_get(&record->reservations, key, strlen(key));

        if (found)
            node->reserved_bytes = found->bytes;
    }
}

static void add_scheduler(struct record *record, const struct scheduler_verdict *verdict)
{
    SCOPED(table) seen = {0};

    record->scheduler = *verdict;
    for (size_t i = 0; i < verdict->reservation_count; i++) {
        struct reservation *row = &verdict->reservations[i];

        if (!row->host)
            continue;
        const char *own = reservation_key(record, verdict->job, row->host);
        const char *latest = reservation_key(record, NULL, row->host);
        const struct reservation *earlier = table_get(&seen, own, strlen(own));

        if (earlier)
            row->bytes = min64(sum_known(row->bytes, earlier->bytes), MAX_FIGURE);
        xtable_put(&seen, own, strlen(own), row);
        xtable_put(&record->reservations, own, strlen(own), row);
        xtable_put(&record->reservations, latest, strlen(latest), row);
    }
    for (size_t i = 0; seen.count > 0 && i < record->node_count; i++)
        if (record->nodes[i])
            find_reservation(record, record->nodes[i]);
}

static int add_node(struct record *record, const struct node *node, struct error *error)
{
    if (node->id < 0 || node->id >= MAX_NODES)
        return fail(error, "node id %d is not from 0 to %d", node->id, MAX_NODES - 1);
    if (!node->host)
        return fail(error, "node %d has no host", node->id);
    if (record_node(record, node->id))
        return fail(error, "node %d is introduced twice", node->id);
    while (record->node_count <= (size_t)node->id)
        ADD_TO(record->nodes, record->node_count);
    record->nodes[node->id] = keep(&record->arena, node, sizeof *node);
    if (record->reservations.count > 0)
        find_reservation(record, record->nodes[node->id]);
    return 0;
}

static int add_step(struct record *record, const struct step *step, struct error *error)
{
    if (!step->name)
        return fail(error, "a step has no name");
    if (table_get(&record->step_names, step->name, strlen(step->name)))
        return fail(error, "step %s is introduced twice", step->name);
    xtable_put(&record->step_names, step->name, strlen(step->name), (void *)step->name);
    *ADD_TO(record->steps, record->step_count) = *step;
    return 0;
}

static int add_round(struct record *record, const struct round *round, struct error *error)
{
    if (round->index >= MAX_ROUNDS)
        return fail(error, "more than %d snapshots", MAX_ROUNDS);
    if (round->index < 0 || (size_t)round->index != record->snapshot_count)
        return fail(error, "round %d is out of order", round->index);
    ADD_TO(record->snapshots, record->snapshot_count)->round = *round;
    return 0;
}

static struct snapshot *find_round(struct record *record, int32_t round, struct error *error)
{
    if (round >= 0 && (size_t)round < record->snapshot_count)
        return &record->snapshots[round];
    error_set(error, "round %d was never opened", round);
    return NULL;
}

static int check_node(const struct record *record, int32_t id, struct error *error)
{
    return record_node(record, id) ? 0 : fail(error, "node %d was never introduced", id);
}

static bool all_named(const struct mapping *mappings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!mappings[i].name)
            return false;
    return true;
}

/* Members and shares both start as a rank_id does. */
static bool is_row_of(const char *row, const struct reading *reading)
{
    struct rank_id id;

    memcpy(&id, row, sizeof id);
    for (size_t i = 0; i < reading->rank_count; i++)
        if (id.rank == reading->ranks[i].rank && id.step == reading->ranks[i].step)
            return true;
    return false;
}

/* Replace the rows of a reading's ranks with theirs among `later`, and return the array. A rank
 * seldom has more at its own call, so they mostly fit in place. */
static void *amend_rows(struct record *record, const struct reading *reading, size_t size,
                        char *rows, size_t *count, const char *later, size_t later_count)
{
    size_t kept = 0, added = 0;

    for (size_t i = 0; i < *count; i++)
        if (!is_row_of(rows + i * size, reading))
            memmove(rows + kept++ * size, rows + i * size, size);
    for (size_t i = 0; i < later_count; i++)
        added += is_row_of(later + i * size, reading);
    if (kept + added > *count) {
        char *larger = must(arena_alloc(&record->arena, kept + added, size));

        rows = kept ? memcpy(larger, rows, kept * size) : larger;
    }
    for (size_t i = 0; i < later_count; i++)
        if (is_row_of(later + i * size, reading))
            memcpy(rows + kept++ * size, later + i * size, size);
    *count = kept;
    return rows;
}

static int check_gpus(struct record *record, const struct gpu_use *use, struct error *error)
{
    if (use->device_count > MAX_GPUS)
        return fail(error, "a node has more than %d GPUs", MAX_GPUS);
    for (size_t i = 0; i < use->device_count; i++) {
        if (!use->devices[i].id)
            return fail(error, "a GPU has no id");
        for (size_t j = 0; j < i; j++)
            if (use->devices[j].id == use->devices[i].id)
                return fail(error, "a node lists a GPU twice");
    }
    record->has_gpu |= gpu_use_exists(use);
    return 0;
}

/* The job's part of a device follows its ranks' shares, and what everybody uses is the higher. */
static void amend_device(struct gpu_device *device, const struct gpu_use *first,
                         const struct gpu_use *later)
{
    device->job = device->problem || device->job == UNKNOWN ? UNKNOWN : 0;
    for (size_t i = 0; i < first->share_count; i++)
        if (!first->shares[i].device || first->shares[i].device == device->id)
            device->job = sum_known(device->job, first->shares[i].bytes);
    if (later->problem && !device->problem)
        device->problem = later->problem;
    for (size_t i = 0; i < later->device_count; i++) {
        if (later->devices[i].id != device->id)
            continue;
        device->used = max64(device->used, later->devices[i].used);
        if (device->job == UNKNOWN && !device->problem)
            device->problem = later->devices[i].problem;
    }
}

static void amend(struct record *record, struct reading *first, const struct reading *later)
{
    struct gpu_use *gpu = &first->gpu, now = later->gpu;
    size_t room = first->rank_count;

    for (size_t i = 0; i < later->rank_count; i++) {
        const struct usage *rank = &later->ranks[i];
        size_t at = 0;

        while (at < first->rank_count &&
               (first->ranks[at].rank != rank->rank || first->ranks[at].step != rank->step))
            at++;
        if (at == room) {
            room += later->rank_count;
            struct usage *ranks = must(arena_alloc(&record->arena, room, sizeof *ranks));

            first->ranks = at ? memcpy(ranks, first->ranks, at * sizeof *ranks) : ranks;
        }
        first->ranks[at] = *rank;
        first->rank_count += at == first->rank_count;
    }
    first->members =
        amend_rows(record, later, sizeof *first->members, (char *)first->members,
                   &first->member_count, (const char *)later->members, later->member_count);
    first->rank_mappings = later->rank_mappings;
    first->rank_mapping_count = later->rank_mapping_count;
    if (gpu->device_count == 0 || later->rank_count == 0)
        return;
    /* If the driver has failed since, it is not known what these ranks hold. */
    if (now.problem || now.device_count == 0) {
        now.share_count = later->rank_count;
        now.shares = must(arena_alloc(&record->arena, now.share_count, sizeof *now.shares));
        for (size_t i = 0; i < now.share_count; i++)
            now.shares[i] =
                (struct gpu_share){later->ranks[i].step, later->ranks[i].rank, NULL, UNKNOWN};
    }
    gpu->shares = amend_rows(record, later, sizeof *gpu->shares, (char *)gpu->shares,
                             &gpu->share_count, (const char *)now.shares, now.share_count);
    for (size_t i = 0; i < gpu->device_count; i++)
        amend_device(&gpu->devices[i], gpu, &now);
}

static int add_reading(struct record *record, const struct reading *reading, struct error *error)
{
    struct snapshot *snapshot = find_round(record, reading->round, error);

    if (!snapshot || check_node(record, reading->node, error) < 0 ||
        check_gpus(record, &reading->gpu, error) < 0)
        return -1;
    if (!all_named(reading->rank_mappings, reading->rank_mapping_count) ||
        !all_named(reading->daemon_mappings, reading->daemon_mapping_count))
        return fail(error, "a mapping has no name");
    struct reading *kept = table_get(&snapshot->by_node, &reading->node, sizeof reading->node);

    if (kept) {
        amend(record, kept, reading);
    } else {
        kept = keep(&record->arena, reading, sizeof *reading);
        *ADD_TO(snapshot->readings, snapshot->reading_count) = kept;
        xtable_put(&snapshot->by_node, &kept->node, sizeof kept->node, kept);
    }
    if (record->snapshots_as_timelines && !record->run.sampling.watch)
        timelines_add_reading(&record->timelines, record->nodes[kept->node], kept,
                              snapshot->round.time_ms);
    return 0;
}

static int add_gap(struct record *record, struct gap *gap, struct error *error)
{
    /* Records up to 0.2.0 have the launch inside `ranks`. */
    if (gap->ranks && text_starts_with(gap->ranks, "all of ")) {
        gap->launch = record_text(record, gap->ranks + strlen("all of "));
        gap->ranks = RANKS_ALL;
    }
    if (!gap->cause)
        return fail(error, "a gap has no cause");
    if (gap->round == UNKNOWN) {
        *ADD_TO(record->gaps, record->gap_count) = *gap;
        return 0;
    }
    struct snapshot *snapshot = find_round(record, gap->round, error);
    if (!snapshot)
        return -1;
    *ADD_TO(snapshot->gaps, snapshot->gap_count) = *gap;
    return 0;
}

void record_note(struct record *record, const char *text)
{
    *ADD_TO(record->incidents, record->incident_count) =
        INCIDENT_OF_NOTE(UNKNOWN, record_text(record, text));
}

static int add_stacks(struct record *record, const struct stacks *stacks, struct error *error)
{
    if (stacks->moment == MOMENT_ROUND && !find_round(record, stacks->round, error))
        return -1;
    if (!stacks_are_sound(stacks))
        return fail(error, "the stacks refer to a frame or a site that they do not have");
    if (stacks->of_daemons) {
        *ADD_TO(record->daemon_stacks, record->daemon_stacks_count) = *stacks;
        return 0;
    }
    if (stacks->moment == MOMENT_REFUSED) {
        if (stacks->site_count != 1)
            return fail(error, "a refused allocation must have one site");
        *ADD_TO(record->refusals, record->refusal_count) = *stacks;
        return 0;
    }
    for (size_t i = 0; i < record->stacks_count && stacks->moment != MOMENT_PASSING; i++) {
        struct stacks *earlier = &record->stacks[i];

        if (earlier->moment == stacks->moment &&
            (stacks->moment != MOMENT_ROUND || earlier->round == stacks->round)) {
            *earlier = *stacks;
            return 0;
        }
    }
    *ADD_TO(record->stacks, record->stacks_count) = *stacks;
    return 0;
}

int record_add(struct record *record, const struct entry *entry, struct error *error)
{
    struct entry copy;

    if (entry->kind != ENTRY_RUN && !record->run.format_version)
        return fail(error, "it does not start with a run");
    if (entry->kind != ENTRY_UPDATE) {
        copy = *entry;
        entry_keep(&copy, &record->arena);
        entry = &copy;
    }
    switch (entry->kind) {
    case ENTRY_RUN:
        return add_run(record, &entry->run, error);
    case ENTRY_NODE:
        return add_node(record, &entry->node, error);
    case ENTRY_STEP:
        return add_step(record, &entry->step, error);
    case ENTRY_ROUND:
        return add_round(record, &entry->round, error);
    case ENTRY_READING:
        return add_reading(record, &entry->reading, error);
    case ENTRY_GAP:
        return add_gap(record, &copy.gap, error);
    case ENTRY_UPDATE:
        if (check_node(record, entry->update.node, error) < 0 ||
            check_gpus(record, &entry->update.gpu, error) < 0)
            return -1;
        timelines_add(&record->timelines, record->nodes[entry->update.node], &entry->update);
        return 0;
    case ENTRY_INCIDENT:
        if (entry->incident.node != UNKNOWN && check_node(record, entry->incident.node, error) < 0)
            return -1;
        *ADD_TO(record->incidents, record->incident_count) = entry->incident;
        return 0;
    case ENTRY_STACKS:
        return add_stacks(record, &entry->stacks, error);
    case ENTRY_SCHEDULER:
        add_scheduler(record, &entry->scheduler);
        return 0;
    case ENTRY_INTERRUPTION:
        record->interruption = entry->interruption;
        return 0;
    case ENTRY_END:
        record->end = entry->end;
        return 0;
    default:
        return fail(error, "this kind of entry does not belong in a record");
    }
}

void record_release(struct record *record)
{
    for (size_t i = 0; i < record->snapshot_count; i++)
        table_release(&record->snapshots[i].by_node);
    table_release(&record->step_names);
    table_release(&record->reservations);
    timelines_release(&record->timelines);
    arena_release(&record->arena);
    *record = (struct record){0};
}

bool record_is_watched(const struct record *record)
{
    return record->run.sampling.watch && record->run.first_timer_ms == UNKNOWN;
}

bool snapshot_is_near_peak(const struct snapshot *snapshot)
{
    return text_equal(snapshot->round.mark, MARK_NEAR_PEAK);
}

bool snapshot_is_mark(const struct snapshot *snapshot)
{
    return snapshot->round.mark && !snapshot_is_near_peak(snapshot);
}

bool gaps_hide_a_launch(const struct gap *gaps, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_equal(gaps[i].ranks, RANKS_ALL))
            return true;
    return false;
}

struct rank_counts snapshot_count_ranks(const struct snapshot *snapshot)
{
    struct rank_counts counts = {.pss = UNKNOWN};

    for (size_t i = 0; i < snapshot->reading_count; i++) {
        for (size_t j = 0; j < snapshot->readings[i]->rank_count; j++, counts.all++) {
            const struct usage *rank = &snapshot->readings[i]->ranks[j];

            counts.in_state[usage_state(rank)]++;
            counts.has_lower_bound |= usage_is_lower_bound(rank);
            counts.has_launched |= !text_equal(rank->step, STEP_COMMAND);
            counts.pss = sum_available(counts.pss, usage_memory(rank).pss);
        }
    }
    return counts;
}

bool snapshot_is_complete(const struct snapshot *snapshot)
{
    struct rank_counts ranks = snapshot_count_ranks(snapshot);
    size_t read = ranks.in_state[PROCESS_READ];

    return read > 0 && read + ranks.in_state[PROCESS_EXITED] == ranks.all &&
           !ranks.has_lower_bound && snapshot->gap_count == 0;
}

bool record_is_complete(const struct record *record)
{
    for (size_t i = 0; i < record->snapshot_count; i++)
        if (!snapshot_is_near_peak(&record->snapshots[i]) &&
            !snapshot_is_complete(&record->snapshots[i]))
            return false;
    return record->end.outcome != OUTCOME_UNKNOWN && record->gap_count == 0 && !record->damaged;
}

const char *record_outcome_name(const struct record *record)
{
    enum outcome outcome = record->end.outcome;

    if (record->run.attached && (outcome == OUTCOME_ABORTED || outcome == OUTCOME_FINISHED))
        return outcome == OUTCOME_ABORTED ? "detached" : "ended";
    return outcome_name(outcome);
}
