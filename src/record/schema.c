/* The names here are the record's format, and the order of a row's fields is too. Add to the end of
 * a table; never rename or reorder. Any change also needs a new WIRE_VERSION. */
#include "record/schema.h"

const char *const outcome_names[] = {"unknown", "aborted", "finished", "failed", "limit", NULL};
const char *const process_state_names[] = {"read", "unreadable", "not_started", "exited", NULL};
const char *const mapping_kind_names[] = {"file",   "heap",     "stack", "anonymous",
                                          "shared", "profiler", NULL};
const char *const point_quality_names[] = {"measured", "estimated", "spike", NULL};
const char *const incident_kind_names[] = {"note",       "oom",       "killed", "rank_limit",
                                           "node_limit", "job_limit", NULL};
const char *const site_kind_names[] = {"heap", "mmap",      "static",  "stack",  "shared",
                                       "file", "allocator", "unknown", "device", NULL};
const char *const stacks_moment_names[] = {"round", "passing", "peak", "limit",
                                           "kill",  "refused", NULL};
static const char *const track_kind_names[] = {"rank", "daemon", "node", NULL};
static const char *const order_kind_names[] = {"read", "release", "tally",  "confirm", "allow",
                                               "stop", "survey",  "freeze", NULL};

_Static_assert(sizeof(enum outcome) == sizeof(int32_t), "enums are stored as int32_t");

/* clang-format off */
#define PLAIN(tag, member, type) {#member, FIELD_##type, offsetof(struct tag, member), {NULL}}
#define BYTES(tag, member) {#member "_bytes", FIELD_SIZE, offsetof(struct tag, member), {NULL}}
#define CHOICE(tag, member, of) \
    {#member, FIELD_ENUM, offsetof(struct tag, member), {.names = of##_names}}
#define NESTED(tag, member, type, of) \
    {#member, FIELD_##type, offsetof(struct tag, member), {&of##_schema}}
#define SCHEMA(tag, is_row) \
    static const struct schema tag##_schema = \
        {#tag, tag##_fields, COUNT_OF(tag##_fields), sizeof(struct tag), is_row}

static const struct field limits_fields[] = {
    BYTES(limits, rank),
    BYTES(limits, node),
    BYTES(limits, job),
    BYTES(limits, gpu),
};
SCHEMA(limits, false);

static const struct field sampling_fields[] = {
    PLAIN(sampling, watch, BOOL),
    PLAIN(sampling, mappings, BOOL),
    PLAIN(sampling, interval_ms, INT64),
    PLAIN(sampling, min_change_ppm, INT64),
    PLAIN(sampling, cpu_budget_ppm, INT64),
    PLAIN(sampling, timeout_ms, INT64),
    NESTED(sampling, limits, STRUCT, limits),
    PLAIN(sampling, stacks, BOOL),
    PLAIN(sampling, gpu, BOOL),
    PLAIN(sampling, gpu_required, BOOL),
    PLAIN(sampling, longest_interval_ms, INT64),
    PLAIN(sampling, kill_after_ms, INT64),
    PLAIN(sampling, daemon_stacks, BOOL),
};
SCHEMA(sampling, false);

static const struct field run_fields[] = {
    PLAIN(run, format_version, INT32),
    PLAIN(run, version, TEXT),
    PLAIN(run, command, TEXT),
    PLAIN(run, launcher, TEXT),
    PLAIN(run, transport, TEXT),
    PLAIN(run, user, TEXT),
    PLAIN(run, started_unix_s, INT64),
    PLAIN(run, first_timer_ms, INT64),
    NESTED(run, sampling, STRUCT, sampling),
    PLAIN(run, size, INT64),
    PLAIN(run, attached, BOOL),
    PLAIN(run, scheduler_job, TEXT),
    PLAIN(run, array_element, TEXT),
    PLAIN(run, hosts, TEXT),
    PLAIN(run, restart, INT32),
    PLAIN(run, started_unix_ms, INT64),
};
SCHEMA(run, false);

static const struct field reservation_fields[] = {
    PLAIN(reservation, host, TEXT),
    PLAIN(reservation, bytes, SIZE),
    PLAIN(reservation, gpus, INT32),
};
SCHEMA(reservation, false);

static const struct field scheduler_fields[] = {
    PLAIN(scheduler_verdict, name, TEXT),
    PLAIN(scheduler_verdict, enforces, TEXT),
    PLAIN(scheduler_verdict, ended_for_memory, BOOL),
    PLAIN(scheduler_verdict, job, TEXT),
    PLAIN(scheduler_verdict, state, TEXT),
    PLAIN(scheduler_verdict, reason, TEXT),
    PLAIN(scheduler_verdict, job_name, TEXT),
    PLAIN(scheduler_verdict, account, TEXT),
    PLAIN(scheduler_verdict, partition, TEXT),
    PLAIN(scheduler_verdict, cpus, INT32),
    NESTED(scheduler_verdict, reservations, ARRAY, reservation),
    PLAIN(scheduler_verdict, array_element, TEXT),
    PLAIN(scheduler_verdict, exit_status, INT32),
    PLAIN(scheduler_verdict, restart, INT32),
};
static const struct schema scheduler_schema =
    {"scheduler", scheduler_fields, COUNT_OF(scheduler_fields), sizeof(struct scheduler_verdict),
     false};

static const struct field numa_node_fields[] = {
    PLAIN(numa_node, index, INT32),
    PLAIN(numa_node, bytes, SIZE),
    PLAIN(numa_node, cpus, TEXT),
};
SCHEMA(numa_node, false);

static const struct field node_fields[] = {
    PLAIN(node, id, INT32),
    PLAIN(node, host, TEXT),
    PLAIN(node, daemon_name, TEXT),
    PLAIN(node, daemon_pid, INT32),
    PLAIN(node, memory_bytes, SIZE),
    PLAIN(node, reserved_bytes, SIZE),
    NESTED(node, numa, ARRAY, numa_node),
    PLAIN(node, scheduler, TEXT),
    PLAIN(node, scheduler_job, TEXT),
    PLAIN(node, scheduler_host, TEXT),
};
SCHEMA(node, false);

static const struct field step_fields[] = {
    PLAIN(step, name, TEXT),
    PLAIN(step, size, INT32),
    PLAIN(step, hosts, TEXT),
    PLAIN(step, scheduler_job, TEXT),
    PLAIN(step, command, TEXT),
};
SCHEMA(step, false);

static const struct field memory_fields[] = {
    PLAIN(memory, pss, SIZE),
    PLAIN(memory, pss_anon, SIZE),
    PLAIN(memory, pss_file, SIZE),
    PLAIN(memory, pss_shmem, SIZE),
    PLAIN(memory, rss, SIZE),
    PLAIN(memory, hwm, SIZE),
    PLAIN(memory, vsize, SIZE),
    PLAIN(memory, swap, SIZE),
    PLAIN(memory, hugetlb, SIZE),
};
SCHEMA(memory, true);

static const struct field numa_use_fields[] = {
    PLAIN(numa_use, index, INT32),
    PLAIN(numa_use, resident_bytes, SIZE),
};
SCHEMA(numa_use, true);

static const struct field usage_fields[] = {
    PLAIN(usage, step, TEXT),
    PLAIN(usage, rank, INT32),
    PLAIN(usage, pid, INT32),
    PLAIN(usage, processes, INT32),
    CHOICE(usage, state, process_state),
    NESTED(usage, memory, STRUCT, memory),
    PLAIN(usage, binding, TEXT),
    PLAIN(usage, problem, TEXT),
    NESTED(usage, numa, ARRAY, numa_use),
};
SCHEMA(usage, true);

static const struct field member_use_fields[] = {
    PLAIN(member_use, step, TEXT),
    PLAIN(member_use, rank, INT32),
    PLAIN(member_use, pid, INT32),
    PLAIN(member_use, command, TEXT),
    PLAIN(member_use, pss, SIZE),
};
SCHEMA(member_use, true);

static const struct field mapping_fields[] = {
    CHOICE(mapping, kind, mapping_kind),
    PLAIN(mapping, name, TEXT),
    PLAIN(mapping, pss, SIZE),
};
SCHEMA(mapping, true);

static const struct field cgroup_use_fields[] = {
    BYTES(cgroup_use, limit),
    BYTES(cgroup_use, used),
    BYTES(cgroup_use, cache),
};
SCHEMA(cgroup_use, false);

static const struct field need_fields[] = {
    BYTES(need, total),
    BYTES(need, charge),
    BYTES(need, unmapped_shared),
    BYTES(need, kernel),
    BYTES(need, reclaimable),
    BYTES(need, swap),
    BYTES(need, hugetlb),
};
SCHEMA(need, false);

static const struct field gpu_device_fields[] = {
    PLAIN(gpu_device, id, TEXT),
    PLAIN(gpu_device, name, TEXT),
    BYTES(gpu_device, memory),
    BYTES(gpu_device, used),
    BYTES(gpu_device, job),
    PLAIN(gpu_device, problem, TEXT),
};
SCHEMA(gpu_device, false);

static const struct field gpu_share_fields[] = {
    PLAIN(gpu_share, step, TEXT),
    PLAIN(gpu_share, rank, INT32),
    PLAIN(gpu_share, device, TEXT),
    PLAIN(gpu_share, bytes, SIZE),
};
SCHEMA(gpu_share, true);

static const struct field gpu_use_fields[] = {
    NESTED(gpu_use, devices, ARRAY, gpu_device),
    NESTED(gpu_use, shares, ARRAY, gpu_share),
    PLAIN(gpu_use, problem, TEXT),
};
SCHEMA(gpu_use, false);

static const struct field round_fields[] = {
    PLAIN(round, index, INT32),
    PLAIN(round, time_ms, INT64),
    PLAIN(round, mark, TEXT),
    PLAIN(round, occurrence, INT32),
    PLAIN(round, moment, TEXT),
};
SCHEMA(round, false);

static const struct field reading_fields[] = {
    PLAIN(reading, node, INT32),
    PLAIN(reading, round, INT32),
    PLAIN(reading, mark, TEXT),
    PLAIN(reading, occurrence, INT32),
    PLAIN(reading, time_ms, INT64),
    NESTED(reading, daemon, STRUCT, usage),
    NESTED(reading, ranks, ARRAY, usage),
    NESTED(reading, daemon_mappings, ARRAY, mapping),
    NESTED(reading, rank_mappings, ARRAY, mapping),
    BYTES(reading, agent_pss),
    PLAIN(reading, took_us, INT64),
    NESTED(reading, need, STRUCT, need),
    NESTED(reading, members, ARRAY, member_use),
    NESTED(reading, gpu, STRUCT, gpu_use),
    PLAIN(reading, cpu_us, INT64),
};
SCHEMA(reading, false);

static const struct field frame_fields[] = {
    PLAIN(frame, function, TEXT),
    PLAIN(frame, file, TEXT),
    PLAIN(frame, line, INT32),
    PLAIN(frame, module, TEXT),
    PLAIN(frame, offset, INT64),
    PLAIN(frame, build_id, TEXT),
};
SCHEMA(frame, true);

static const struct field frame_index_fields[] = {
    PLAIN(frame_index, index, INT32),
};
SCHEMA(frame_index, true);

static const struct field rank_set_fields[] = {
    PLAIN(rank_set, step, TEXT),
    PLAIN(rank_set, ranks, TEXT),
};
SCHEMA(rank_set, true);

static const struct field site_fields[] = {
    CHOICE(site, kind, site_kind),
    PLAIN(site, of_mpi, BOOL),
    NESTED(site, frames, ARRAY, frame_index),
    BYTES(site, resident),
    BYTES(site, requested),
    BYTES(site, error),
    NESTED(site, holders, ARRAY, rank_set),
    PLAIN(site, largest_step, TEXT),
    PLAIN(site, largest_rank, INT32),
    BYTES(site, largest_resident),
    PLAIN(site, label, TEXT),
    BYTES(site, copied),
};
SCHEMA(site, false);

static const struct field site_share_fields[] = {
    PLAIN(site_share, site, INT32),
    BYTES(site_share, resident),
    BYTES(site_share, requested),
};
SCHEMA(site_share, true);

static const struct field rank_sites_fields[] = {
    PLAIN(rank_sites, step, TEXT),
    PLAIN(rank_sites, rank, INT32),
    NESTED(rank_sites, shares, ARRAY, site_share),
};
SCHEMA(rank_sites, false);

static const struct field stacks_fields[] = {
    PLAIN(stacks, node, INT32),
    CHOICE(stacks, moment, stacks_moment),
    PLAIN(stacks, round, INT32),
    PLAIN(stacks, mark, TEXT),
    PLAIN(stacks, occurrence, INT32),
    PLAIN(stacks, time_ms, INT64),
    PLAIN(stacks, rank_count, INT32),
    PLAIN(stacks, unsampled_count, INT32),
    PLAIN(stacks, problem, TEXT),
    NESTED(stacks, frames, ARRAY, frame),
    NESTED(stacks, sites, ARRAY, site),
    NESTED(stacks, singled, ARRAY, rank_sites),
    PLAIN(stacks, of_daemons, BOOL),
};
SCHEMA(stacks, false);

static const struct field gap_fields[] = {
    PLAIN(gap, round, INT32),
    PLAIN(gap, time_ms, INT64),
    PLAIN(gap, host, TEXT),
    PLAIN(gap, ranks, TEXT),
    PLAIN(gap, step, TEXT),
    PLAIN(gap, cause, TEXT),
    PLAIN(gap, launch, TEXT),
};
SCHEMA(gap, false);

static const struct field point_fields[] = {
    PLAIN(point, time_ms, INT64),
    PLAIN(point, pss, SIZE),
    PLAIN(point, rss, SIZE),
    PLAIN(point, vsize, SIZE),
    CHOICE(point, quality, point_quality),
};
SCHEMA(point, true);

static const struct field extent_fields[] = {
    PLAIN(extent, high, SIZE),
    PLAIN(extent, low, SIZE),
    PLAIN(extent, mean, SIZE),
};
SCHEMA(extent, true);

static const struct field statistics_fields[] = {
    PLAIN(statistics, samples, INT64),
    NESTED(statistics, pss, STRUCT, extent),
    NESTED(statistics, rss, STRUCT, extent),
    NESTED(statistics, vsize, STRUCT, extent),
    BYTES(statistics, hwm),
    BYTES(statistics, vsize_peak),
    PLAIN(statistics, peak_time_ms, INT64),
    CHOICE(statistics, peak_quality, point_quality),
};
SCHEMA(statistics, false);

static const struct field process_use_fields[] = {
    PLAIN(process_use, pid, INT32),
    PLAIN(process_use, count, INT32),
    PLAIN(process_use, command, TEXT),
    PLAIN(process_use, ended, BOOL),
    PLAIN(process_use, pss, SIZE),
    PLAIN(process_use, estimated, BOOL),
    PLAIN(process_use, peak, SIZE),
    PLAIN(process_use, peak_estimated, BOOL),
    PLAIN(process_use, growth, INT64),
};
SCHEMA(process_use, true);

static const struct field track_fields[] = {
    CHOICE(track, kind, track_kind),
    PLAIN(track, step, TEXT),
    PLAIN(track, rank, INT32),
    PLAIN(track, pid, INT32),
    PLAIN(track, ended_ms, INT64),
    PLAIN(track, thinned, BOOL),
    PLAIN(track, problem, TEXT),
    NESTED(track, statistics, STRUCT, statistics),
    NESTED(track, points, ARRAY, point),
    BYTES(track, earlier_hwm),
    NESTED(track, processes, ARRAY, process_use),
    BYTES(track, swap),
    BYTES(track, hugetlb),
};
SCHEMA(track, false);

static const struct field named_series_fields[] = {
    PLAIN(named_series, name, TEXT),
    NESTED(named_series, points, ARRAY, point),
    PLAIN(named_series, step, TEXT),
    PLAIN(named_series, rank, INT32),
};
SCHEMA(named_series, false);

static const struct field update_fields[] = {
    PLAIN(update, node, INT32),
    PLAIN(update, time_ms, INT64),
    PLAIN(update, final, BOOL),
    NESTED(update, tracks, ARRAY, track),
    NESTED(update, cgroup, STRUCT, cgroup_use),
    BYTES(update, unseen_rss),
    PLAIN(update, cpu_us, INT64),
    PLAIN(update, walks, INT64),
    BYTES(update, agent_pss),
    NESTED(update, need, STRUCT, need),
    NESTED(update, series, ARRAY, named_series),
    NESTED(update, gpu, STRUCT, gpu_use),
};
SCHEMA(update, false);

static const struct field incident_fields[] = {
    CHOICE(incident, kind, incident_kind),
    PLAIN(incident, node, INT32),
    PLAIN(incident, time_ms, INT64),
    PLAIN(incident, step, TEXT),
    PLAIN(incident, rank, INT32),
    BYTES(incident, limit),
    BYTES(incident, pss),
    BYTES(incident, rss),
    PLAIN(incident, text, TEXT),
    BYTES(incident, gpu),
};
SCHEMA(incident, false);

static const struct field interruption_fields[] = {
    PLAIN(interruption, signal, INT32),
    PLAIN(interruption, time_ms, INT64),
};
SCHEMA(interruption, false);

static const struct field end_fields[] = {
    CHOICE(end, outcome, outcome),
    PLAIN(end, exit_status, INT32),
    PLAIN(end, time_ms, INT64),
    PLAIN(end, collector_cpu_us, INT64),
};
SCHEMA(end, false);

static const struct field order_fields[] = {
    CHOICE(order, kind, order_kind),
    PLAIN(order, round, INT32),
    PLAIN(order, mark, TEXT),
    PLAIN(order, occurrence, INT32),
    PLAIN(order, bytes, SIZE),
    PLAIN(order, status, INT32),
    PLAIN(order, kill_after_ms, INT64),
    PLAIN(order, launcher_signalled, BOOL),
    PLAIN(order, past_ms, INT64),
    PLAIN(order, ago_ms, INT64),
};
SCHEMA(order, false);

static const struct field tally_fields[] = {
    PLAIN(tally, node, INT32),
    PLAIN(tally, round, INT32),
    PLAIN(tally, pss, SIZE),
};
SCHEMA(tally, false);

static const struct field expect_fields[] = {
    PLAIN(expect, node, INT32),
    PLAIN(expect, host, TEXT),
    PLAIN(expect, cause, TEXT),
};
SCHEMA(expect, false);

static const struct field alarm_fields[] = {
    PLAIN(alarm, node, INT32),
    PLAIN(alarm, pss, SIZE),
};
SCHEMA(alarm, false);

static const struct field new_high_fields[] = {
    PLAIN(new_high, node, INT32),
    PLAIN(new_high, pss, SIZE),
    PLAIN(new_high, resting, BOOL),
    PLAIN(new_high, near_kill, BOOL),
    BYTES(new_high, outside_pss),
    PLAIN(new_high, past_ms, INT64),
    PLAIN(new_high, past_percent, INT64),
};
SCHEMA(new_high, false);

static const struct field hello_fields[] = {
    PLAIN(hello, node, INT32),
    PLAIN(hello, agent, INT64),
    PLAIN(hello, first, INT64),
};
SCHEMA(hello, false);

static const struct field rank_id_fields[] = {
    PLAIN(rank_id, step, TEXT),
    PLAIN(rank_id, rank, INT32),
};
SCHEMA(rank_id, true);

static const struct field finished_fields[] = {
    PLAIN(finished, node, INT32),
    NESTED(finished, ranks, ARRAY, rank_id),
};
SCHEMA(finished, false);

static const struct field status_fields[] = {
    PLAIN(status, code, INT32),
};
SCHEMA(status, false);
/* clang-format on */

static const struct field gpu_process_fields[] = {
    PLAIN(gpu_process, step, TEXT),
    PLAIN(gpu_process, rank, INT32),
    PLAIN(gpu_process, pid, INT32),
};
SCHEMA(gpu_process, true);

static const struct field gpu_question_fields[] = {
    NESTED(gpu_question, processes, ARRAY, gpu_process),
};
SCHEMA(gpu_question, false);

static const struct field gpu_answer_fields[] = {
    NESTED(gpu_answer, use, STRUCT, gpu_use),
    BYTES(gpu_answer, own_pss),
    PLAIN(gpu_answer, cpu_us, INT64),
};
SCHEMA(gpu_answer, false);

const struct schema *const entry_schemas[ENTRY_KINDS] = {
    [ENTRY_RUN] = &run_schema,
    [ENTRY_NODE] = &node_schema,
    [ENTRY_STEP] = &step_schema,
    [ENTRY_ROUND] = &round_schema,
    [ENTRY_READING] = &reading_schema,
    [ENTRY_GAP] = &gap_schema,
    [ENTRY_UPDATE] = &update_schema,
    [ENTRY_INCIDENT] = &incident_schema,
    [ENTRY_END] = &end_schema,
    [ENTRY_SCHEDULER] = &scheduler_schema,
    [ENTRY_STACKS] = &stacks_schema,
    [ENTRY_INTERRUPTION] = &interruption_schema,
    [ENTRY_SAMPLING] = &sampling_schema,
    [ENTRY_ORDER] = &order_schema,
    [ENTRY_TALLY] = &tally_schema,
    [ENTRY_EXPECT] = &expect_schema,
    [ENTRY_ALARM] = &alarm_schema,
    [ENTRY_FINISHED] = &finished_schema,
    [ENTRY_STATUS] = &status_schema,
    [ENTRY_NEW_HIGH] = &new_high_schema,
    [ENTRY_GPU_QUESTION] = &gpu_question_schema,
    [ENTRY_GPU_ANSWER] = &gpu_answer_schema,
    [ENTRY_HELLO] = &hello_schema,
};
