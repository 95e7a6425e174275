/* The structs and enums that entries are made of. This list is included twice: entry.h makes C
 * types of it, and schema.c the tables that drive the wire and the file.
 *
 *   DECLARE_OBJECT(tag, ...)        struct tag, which is an object in the file
 *   DECLARE_ROW(tag, ...)           the same, but numerous, and so an array of its values
 *   DECLARE_ENUM(tag, NAMED...)     enum tag, and tag_name(), for a value's name in the file
 *   MEMBER(type, name)              an int32_t, int64_t, bool or const char *
 *   MEMBER_SIZE(name)               an int64_t of bytes, which are usually whole KiB
 *   MEMBER_BYTES(name)              the same, but called name_bytes in the file
 *   MEMBER_ENUM(tag, name)          enum tag name
 *   MEMBER_STRUCT(tag, name)        struct tag name
 *   MEMBER_ARRAY(tag, name, count)  struct tag *name, and size_t count
 *   MEMBER_UNSENT(type, name)       neither on the wire nor in the file
 *
 * The names here are the record's format, and the order of a row's members is too. Add to the end;
 * never rename or reorder. Any change also needs a new WIRE_VERSION. */

/* clang-format off */
/* Bytes of PSS; 0 is no limit. */
DECLARE_OBJECT(limits,
    MEMBER_BYTES(rank)
    MEMBER_BYTES(node)
    MEMBER_BYTES(job)
    MEMBER_BYTES(gpu) /* of each rank's GPU memory instead */
)

/* The part of the settings that every node needs. */
DECLARE_OBJECT(sampling,
    MEMBER(bool, watch) /* sample all the time: MEMPROFILE=watch, or a limit to enforce */
    MEMBER(bool, mappings)
    MEMBER(int64_t, interval_ms)
    MEMBER(int64_t, min_change_ppm)
    MEMBER(int64_t, cpu_budget_ppm)
    MEMBER(int64_t, timeout_ms)
    MEMBER_STRUCT(limits, limits)
    MEMBER(bool, stacks)                 /* implies `mappings` */
    MEMBER(bool, gpu)                    /* read GPU memory, where there is a driver */
    MEMBER(bool, gpu_required)           /* on every host, and say why where it cannot be */
    MEMBER(int64_t, longest_interval_ms) /* to which the interval may grow while nothing changes */
    MEMBER(int64_t, kill_after_ms) /* from the order to end until SIGKILL; UNKNOWN to suit the
                                      launcher */
    MEMBER(bool, daemon_stacks) /* implies `stacks` */
)

/* The first line of a record. */
DECLARE_OBJECT(run,
    MEMBER(int32_t, format_version)
    MEMBER(const char *, version)   /* of memprofile */
    MEMBER(const char *, command)   /* quoted as for a shell */
    MEMBER(const char *, launcher)  /* "mpirun", "srun", ...; NULL for a plain command */
    MEMBER(const char *, transport) /* "pmix" or "agent" */
    MEMBER(const char *, user)
    MEMBER(int64_t, started_unix_s)
    MEMBER(int64_t, first_timer_ms) /* UNKNOWN if no snapshot was asked for */
    MEMBER_STRUCT(sampling, sampling)
    MEMBER(int64_t, size)               /* of the problem, in the user's own unit; or UNKNOWN */
    MEMBER(bool, attached)              /* profiling began after the job did */
    MEMBER(const char *, scheduler_job) /* in which the command was started, or NULL */
    MEMBER(const char *, array_element) /* that job's other name if it is one of an array:
                                           "4711_3" */
    MEMBER(const char *, hosts) /* of the whole job if this is a node's part of it; else NULL */
    MEMBER(int32_t, restart)    /* how often that job had been requeued, or UNKNOWN */
    MEMBER(int64_t, started_unix_ms)
)

/* What a scheduler set aside for a job on one host. A host that is listed twice has the sum. */
DECLARE_OBJECT(reservation,
    MEMBER(const char *, host) /* by the scheduler's name for it */
    MEMBER_SIZE(bytes)         /* UNKNOWN where memory is not scheduled */
    MEMBER(int32_t, gpus)
)

/* What the scheduler says of the job. A later one replaces an earlier one, but reservations last.
 */
DECLARE_OBJECT(scheduler_verdict,
    MEMBER(const char *, name)
    MEMBER(const char *, enforces) /* what it holds to the request: "rss", "pss", "cgroup" or
                                      "none" */
    MEMBER(bool, ended_for_memory)
    MEMBER(const char *, job)    /* of which the rest is said; NULL without an answer */
    MEMBER(const char *, state)  /* in the scheduler's own word, such as "RUNNING" */
    MEMBER(const char *, reason) /* for that state, such as "TimeLimit" */
    MEMBER(const char *, job_name)
    MEMBER(const char *, account)
    MEMBER(const char *, partition)
    MEMBER(int32_t, cpus)
    MEMBER_ARRAY(reservation, reservations, reservation_count)
    MEMBER(const char *, array_element)
    MEMBER(int32_t, exit_status)            /* UNKNOWN until the state is final */
    MEMBER(int32_t, restart)                /* how often the job has been requeued */
    MEMBER_UNSENT(const char *, error_file) /* the job's standard error */
)

DECLARE_OBJECT(numa_node,
    MEMBER(int32_t, index)
    MEMBER_SIZE(bytes)
    MEMBER(const char *, cpus) /* "0-15,32-47" */
)

/* A sampler introduces itself. Under Open MPI there is one for each host. With agents there is one
 * for each host and step, so several nodes can have one host name. */
DECLARE_OBJECT(node,
    MEMBER(int32_t, id)
    MEMBER(const char *, host)        /* never NULL in a record */
    MEMBER(const char *, daemon_name) /* NULL if there is no daemon, as for a plain command */
    MEMBER(int32_t, daemon_pid)
    MEMBER_SIZE(memory_bytes)
    MEMBER_SIZE(reserved_bytes) /* the model sets it from the scheduler's reservations */
    MEMBER_ARRAY(numa_node, numa, numa_count)
    MEMBER(const char *, scheduler)      /* the name of the one that it runs under */
    MEMBER(const char *, scheduler_job)  /* these two only if that can be asked */
    MEMBER(const char *, scheduler_host) /* its name for the host */
)

/* One launch within the run: an MPI job, a job that it spawned, or a Slurm step. */
DECLARE_OBJECT(step,
    MEMBER(const char *, name)  /* never NULL in a record */
    MEMBER(int32_t, size)       /* the ranks that it should have, or UNKNOWN */
    MEMBER(const char *, hosts) /* the hosts that it should have, such as "n[1-4]" */
    MEMBER(const char *, scheduler_job)
    MEMBER(const char *, command) /* the program or script that its ranks run, without its folder */
)

DECLARE_ROW(memory,
    MEMBER_SIZE(pss)
    MEMBER_SIZE(pss_anon)
    MEMBER_SIZE(pss_file)
    MEMBER_SIZE(pss_shmem)
    MEMBER_SIZE(rss)
    MEMBER_SIZE(hwm) /* of the tree's largest process, and never below `rss` */
    MEMBER_SIZE(vsize)
    MEMBER_SIZE(swap)
    MEMBER_SIZE(hugetlb)
)

DECLARE_ENUM(process_state,
    NAMED(PROCESS_READ, "read") /* PSS is known; with a `problem`, it is a lower bound */
    NAMED(PROCESS_UNREADABLE, "unreadable")   /* PSS is not, and `problem` says why; RSS may be */
    NAMED(PROCESS_NOT_STARTED, "not_started") /* no figures */
    NAMED(PROCESS_EXITED, "exited") /* no figures: it ended before or during the reading */
)

DECLARE_ROW(numa_use,
    MEMBER(int32_t, index)
    MEMBER_SIZE(resident_bytes)
)

/* A rank's whole process tree, or a daemon alone. */
DECLARE_ROW(usage,
    MEMBER(const char *, step)
    MEMBER(int32_t, rank) /* within the step; UNKNOWN for a daemon */
    MEMBER(int32_t, pid)
    MEMBER(int32_t, processes)
    MEMBER_ENUM(process_state, state)
    MEMBER_STRUCT(memory, memory)
    MEMBER(const char *, binding) /* CPUs, such as "0-3" */
    MEMBER(const char *, problem)
    MEMBER_ARRAY(numa_use, numa, numa_count) /* with MEMPROFILE_DETAIL=mappings */
)

/* One process of a rank, in a snapshot. A rank's members add up to its PSS. */
DECLARE_ROW(member_use,
    MEMBER(const char *, step)
    MEMBER(int32_t, rank)
    MEMBER(int32_t, pid) /* UNKNOWN for the rest of the rank */
    MEMBER(const char *, command)
    MEMBER_SIZE(pss)
)

DECLARE_ENUM(mapping_kind,
    NAMED(MAPPING_FILE, "file") /* programs, libraries and other mapped files */
    NAMED(MAPPING_HEAP, "heap")
    NAMED(MAPPING_STACK, "stack")
    NAMED(MAPPING_ANONYMOUS, "anonymous")
    NAMED(MAPPING_SHARED, "shared")
    NAMED(MAPPING_PROFILER, "profiler") /* memprofile's own code and data */
)

/* PSS under one name, summed over a node's ranks or over its daemon. */
DECLARE_ROW(mapping,
    MEMBER_ENUM(mapping_kind, kind)
    MEMBER(const char *, name) /* never NULL in a record */
    MEMBER_SIZE(pss)
)

/* The memory cgroup whose limit binds a node's ranks. All UNKNOWN if there is no limit. */
DECLARE_OBJECT(cgroup_use,
    MEMBER_BYTES(limit)
    MEMBER_BYTES(used)  /* without reclaimable page cache */
    MEMBER_BYTES(cache) /* reclaimable page cache */
)

/* What a node's part of the job needs at one moment. Its daemon and agent are only in `charge`.
 * Several nodes on one host may each see the same cgroup and the same shared memory. */
DECLARE_OBJECT(need,
    MEMBER_BYTES(total) /* the ranks' PSS, `unmapped_shared`, `kernel`, `swap` and `hugetlb` */
    MEMBER_BYTES(charge) /* of a cgroup that the job has to itself on this host, with its swap and
                            without reclaimable cache; else UNKNOWN. In an update it is the highest
                            so far. */
    MEMBER_BYTES(unmapped_shared) /* tmpfs files and System V segments, less what is in PSS */
    MEMBER_BYTES(kernel)      /* the cgroup's kernel memory; without one, the ranks' page tables */
    MEMBER_BYTES(reclaimable) /* the part of PSS that is clean mapped files or lazily freed */
    MEMBER_BYTES(swap)
    MEMBER_BYTES(hugetlb) /* 0 unless the memory cgroup is charged for it */
)

/* One GPU, or one MIG instance of it. */
DECLARE_OBJECT(gpu_device,
    MEMBER(const char *, id) /* the same for every node of a host */
    MEMBER(const char *, name)
    MEMBER_BYTES(memory)
    MEMBER_BYTES(used)            /* by everybody */
    MEMBER_BYTES(job)             /* by this node's ranks */
    MEMBER(const char *, problem) /* why `job` is UNKNOWN */
)

/* What one rank's process tree holds on one device. */
DECLARE_ROW(gpu_share,
    MEMBER(const char *, step)
    MEMBER(int32_t, rank)
    MEMBER(const char *, device) /* its id; NULL if the rank is unknown on every device */
    MEMBER_SIZE(bytes)
)

/* A node's GPU memory; zeroed on a host without a GPU. A rank has the sum of its shares, so 0
 * without any. That is unknown if one of them is, if there is a `problem`, or if there are no
 * devices. */
DECLARE_OBJECT(gpu_use,
    MEMBER_ARRAY(gpu_device, devices, device_count)
    MEMBER_ARRAY(gpu_share, shares, share_count)
    MEMBER(const char *, problem) /* why the driver says nothing of any rank */
)

/* The collector opens a round: a snapshot on a timer, or at a mark. */
DECLARE_OBJECT(round,
    MEMBER(int32_t, index) /* 0, 1, 2... within a record */
    MEMBER(int64_t, time_ms)
    MEMBER(const char *, mark)  /* NULL for a timer */
    MEMBER(int32_t, occurrence) /* of the mark's name, from 1 */
    MEMBER(const char *, moment) /* with MARK_NEAR_PEAK, it may say why: "peak", "limit" or
                                    "kill" */
)

/* A node's answer in a round. A later answer from the same node replaces only the ranks that it
 * lists: they reached the mark after the first did. */
DECLARE_OBJECT(reading,
    MEMBER(int32_t, node)
    MEMBER(int32_t, round)
    MEMBER(const char *, mark) /* on the wire, these two stand for `round` at a mark */
    MEMBER(int32_t, occurrence)
    MEMBER(int64_t, time_ms)
    MEMBER_STRUCT(usage, daemon)
    MEMBER_ARRAY(usage, ranks, rank_count)
    MEMBER_ARRAY(mapping, daemon_mappings, daemon_mapping_count)
    MEMBER_ARRAY(mapping, rank_mappings, rank_mapping_count)
    MEMBER_BYTES(agent_pss) /* UNKNOWN without an agent */
    MEMBER(int64_t, took_us)
    MEMBER_STRUCT(need, need)
    MEMBER_ARRAY(member_use, members, member_count) /* with mappings; those of one rank are
                                                       together */
    MEMBER_STRUCT(gpu_use, gpu)
    MEMBER(int64_t, cpu_us) /* of the sampler's own thread, in `took_us` */
)

/* A place in a program, or a variable. A node gives an address, which the collector names; Python's
 * frames, files and segments are named from the start. */
DECLARE_ROW(frame,
    MEMBER(const char *, function) /* demangled; or the variable's, file's or segment's name */
    MEMBER(const char *, file)
    MEMBER(int32_t, line)
    MEMBER(const char *, module) /* the path of the program or library */
    MEMBER(int64_t, offset) /* the address in that ELF file, inside the call or at the variable */
    MEMBER(const char *, build_id) /* the module's, in hex; in a record only where there is no
                                      name */
)

DECLARE_ROW(frame_index,
    MEMBER(int32_t, index) /* in the `frames` of the same stacks */
)

DECLARE_ENUM(site_kind,
    NAMED(SITE_HEAP, "heap")
    NAMED(SITE_MMAP, "mmap")
    NAMED(SITE_STATIC, "static") /* its one frame is the variable */
    NAMED(SITE_STACK, "stack")
    NAMED(SITE_SHARED, "shared")
    NAMED(SITE_FILE, "file")
    NAMED(SITE_ALLOCATOR, "allocator") /* freed, but kept */
    NAMED(SITE_UNKNOWN, "unknown")
    NAMED(SITE_DEVICE, "device") /* Kokkos's, on a GPU: never resident, and `error` is that of
                                    `requested` */
)

DECLARE_ROW(rank_set,
    MEMBER(const char *, step)
    MEMBER(const char *, ranks) /* "1,4-7" */
)

/* What one call stack, variable, segment or file holds, over all the ranks that have it. */
DECLARE_OBJECT(site,
    MEMBER_ENUM(site_kind, kind)
    MEMBER(bool, of_mpi) /* the MPI library, or what lies below it, made it */
    MEMBER_ARRAY(frame_index, frames, frame_count) /* innermost first, without the allocator's
                                                      own */
    MEMBER_BYTES(resident)  /* its share of PSS */
    MEMBER_BYTES(requested) /* UNKNOWN where nothing was asked for */
    MEMBER_BYTES(error)     /* of `resident`, from sampling: one standard deviation */
    MEMBER_ARRAY(rank_set, holders, holder_count)
    MEMBER(const char *, largest_step)
    MEMBER(int32_t, largest_rank)
    MEMBER_BYTES(largest_resident)
    MEMBER(const char *, label) /* what Kokkos calls it, or NULL */
    MEMBER_BYTES(copied) /* of `resident`: forks' own pages in blocks that are older than they */
)

DECLARE_ROW(site_share,
    MEMBER(int32_t, site) /* in the `sites` of the same stacks */
    MEMBER_BYTES(resident)
    MEMBER_BYTES(requested)
)

/* One rank's part of the sites. Its shares add up to its PSS. */
DECLARE_OBJECT(rank_sites,
    MEMBER(const char *, step)
    MEMBER(int32_t, rank)
    MEMBER_ARRAY(site_share, shares, share_count)
)

DECLARE_ENUM(stacks_moment,
    NAMED(MOMENT_ROUND, "round")     /* a timer or a mark */
    NAMED(MOMENT_PASSING, "passing") /* on the way, to show growth */
    NAMED(MOMENT_PEAK, "peak")
    NAMED(MOMENT_LIMIT, "limit")
    NAMED(MOMENT_KILL, "kill") /* the last reading before an out-of-memory kill */
    NAMED(MOMENT_REFUSED, "refused") /* no reading: its one site is an allocation that failed, of
                                        `requested` bytes */
)

/* The ranks' PSS by site, at one moment: a node's on the wire, the whole job's in a record. A later
 * one replaces an earlier one of the same round, or of the same peak, limit or kill. */
DECLARE_OBJECT(stacks,
    MEMBER(int32_t, node) /* UNKNOWN for the job */
    MEMBER_ENUM(stacks_moment, moment)
    MEMBER(int32_t, round)
    MEMBER(const char *, mark) /* on the wire, these two stand for `round` at a mark */
    MEMBER(int32_t, occurrence)
    MEMBER(int64_t, time_ms)
    MEMBER(int32_t, rank_count) /* the ranks that were read */
    MEMBER(int32_t, unsampled_count) /* those of them whose allocations were not sampled, or not
                                        all */
    MEMBER(const char *, problem) /* why not, or what else is lacking */
    MEMBER_ARRAY(frame, frames, frame_count)
    MEMBER_ARRAY(site, sites, site_count) /* their `resident` adds up to the ranks' PSS */
    MEMBER_ARRAY(rank_sites, singled, singled_count) /* every rank of a small job, and the largest
                                                        of a large one */
    MEMBER(bool, of_daemons) /* each "rank" is then a daemon: its step is its name, its number its
                                node */
)

/* Something that should have reported and did not: a host, or ranks on hosts unknown. */
DECLARE_OBJECT(gap,
    MEMBER(int32_t, round) /* UNKNOWN: from the timelines, since `time_ms` */
    MEMBER(int64_t, time_ms)
    MEMBER(const char *, host)  /* NULL for ranks */
    MEMBER(const char *, ranks) /* "4-7" or RANKS_ALL; NULL for a host */
    MEMBER(const char *, step)
    MEMBER(const char *, cause)  /* never NULL in a record */
    MEMBER(const char *, launch) /* with RANKS_ALL: the command, if other launches were seen */
)

DECLARE_ENUM(point_quality,
    NAMED(POINT_MEASURED, "measured")   /* PSS came from the kernel */
    NAMED(POINT_ESTIMATED, "estimated") /* PSS is the last reading, moved by the cheap counters */
    NAMED(POINT_SPIKE, "spike") /* between two samples: RSS is the kernel's high-water mark, PSS is
                                   an upper estimate, and neither holds until the next point */
)

/* A value that holds until the track's next point. */
DECLARE_ROW(point,
    MEMBER(int64_t, time_ms)
    MEMBER_SIZE(pss)
    MEMBER_SIZE(rss)
    MEMBER_SIZE(vsize)
    MEMBER_ENUM(point_quality, quality)
)

DECLARE_ROW(extent,
    MEMBER_SIZE(high)
    MEMBER_SIZE(low)
    MEMBER_SIZE(mean) /* weighted by time */
)

/* Of every sample so far, recorded as a point or not. */
DECLARE_OBJECT(statistics,
    MEMBER(int64_t, samples)
    MEMBER_STRUCT(extent, pss)
    MEMBER_STRUCT(extent, rss)
    MEMBER_STRUCT(extent, vsize)
    MEMBER_BYTES(hwm)
    MEMBER_BYTES(vsize_peak)
    MEMBER(int64_t, peak_time_ms) /* of the highest PSS, or RSS where PSS is unknown */
    MEMBER_ENUM(point_quality, peak_quality)
)

/* One process of a watched rank, or the rest of them together. */
DECLARE_ROW(process_use,
    MEMBER(int32_t, pid)   /* UNKNOWN for the rest */
    MEMBER(int32_t, count) /* the processes that it stands for */
    MEMBER(const char *, command)
    MEMBER(bool, ended)
    MEMBER_SIZE(pss) /* UNKNOWN once it has ended */
    MEMBER(bool, estimated)
    MEMBER_SIZE(peak)
    MEMBER(bool, peak_estimated)
    MEMBER(int64_t, growth) /* bytes a second; 0 unless it grew steadily */
)

DECLARE_ENUM(track_kind,
    NAMED(TRACK_RANK, "rank")
    NAMED(TRACK_DAEMON, "daemon")
    NAMED(TRACK_NODE, "node") /* the sum of a node's ranks */
)

/* The next piece of one timeline. */
DECLARE_OBJECT(track,
    MEMBER_ENUM(track_kind, kind)
    MEMBER(const char *, step)
    MEMBER(int32_t, rank)
    MEMBER(int32_t, pid)
    MEMBER(int64_t, ended_ms)     /* UNKNOWN while it runs */
    MEMBER(bool, thinned)         /* points were dropped to save space; highs and lows were kept */
    MEMBER(const char *, problem) /* why its PSS is unknown, or a lower bound */
    MEMBER_STRUCT(statistics, statistics)    /* replaces what came before */
    MEMBER_ARRAY(point, points, point_count) /* follow those that came before */
    MEMBER_BYTES(earlier_hwm) /* the high-water mark that a rank had before profiling began, or
                                 UNKNOWN */
    MEMBER_ARRAY(process_use, processes, process_count) /* of a rank that has had several; any
                                                           replace those before */
    MEMBER_BYTES(swap)    /* the most that a rank has had; 0 in other tracks */
    MEMBER_BYTES(hugetlb) /* likewise */
)

/* The next piece of a timeline that is not of processes. Its value is in each point's `pss`. */
DECLARE_OBJECT(named_series,
    MEMBER(const char *, name)
    MEMBER_ARRAY(point, points, point_count) /* follow those that came before */
    MEMBER(const char *, step) /* these two name a rank; `rank` is UNKNOWN for the node's own
                                  series */
    MEMBER(int32_t, rank)
)

/* What a watching node has seen up to `time_ms`. Its TRACK_NODE is always among the tracks. */
DECLARE_OBJECT(update,
    MEMBER(int32_t, node)
    MEMBER(int64_t, time_ms)
    MEMBER(bool, final) /* all its ranks have finished or ended */
    MEMBER_ARRAY(track, tracks, track_count)
    MEMBER_STRUCT(cgroup_use, cgroup) /* when `used` was highest */
    MEMBER_BYTES(unseen_rss) /* a higher mark than any sampled, left by one of several ranks that
                                ended together; else UNKNOWN */
    MEMBER(int64_t, cpu_us) /* the sampler's cost so far */
    MEMBER(int64_t, walks)  /* true PSS readings so far */
    MEMBER_BYTES(agent_pss)
    MEMBER_STRUCT(need, need) /* when its `total` was highest so far */
    MEMBER_ARRAY(named_series, series, series_count)
    MEMBER_STRUCT(gpu_use, gpu) /* each figure at its highest so far; zeroed if that is as last
                                   sent */
)

DECLARE_ENUM(incident_kind,
    NAMED(INCIDENT_NOTE, "note") /* `text` is something that the user should know */
    NAMED(INCIDENT_OOM, "oom")   /* the kernel's out-of-memory killer took a process of this rank */
    NAMED(INCIDENT_KILLED, "killed") /* SIGKILL ended this rank, and the out-of-memory killer did
                                        not send it */
    NAMED(INCIDENT_RANK_LIMIT, "rank_limit")
    NAMED(INCIDENT_NODE_LIMIT, "node_limit")
    NAMED(INCIDENT_JOB_LIMIT, "job_limit")
)

DECLARE_OBJECT(incident,
    MEMBER_ENUM(incident_kind, kind)
    MEMBER(int32_t, node) /* UNKNOWN for the job */
    MEMBER(int64_t, time_ms)
    MEMBER(const char *, step)
    MEMBER(int32_t, rank)
    MEMBER_BYTES(limit) /* ours; for INCIDENT_OOM the cgroup's, or UNKNOWN if it has none */
    MEMBER_BYTES(pss) /* the true reading that passed a limit, with swap and hugetlb; or the last
                         known before a kill */
    MEMBER_BYTES(rss)
    MEMBER(const char *, text)
    MEMBER_BYTES(gpu) /* above 0 if it is this, and not `pss`, that passed a rank's limit */
)

/* We or the launcher were sent a signal that asks a job to end. A later one replaces it. */
DECLARE_OBJECT(interruption,
    MEMBER(int32_t, signal)
    MEMBER(int64_t, time_ms)
)

/* What became of the command. How the job ended is for analysis/ending.h to say. */
DECLARE_ENUM(outcome,
    NAMED(OUTCOME_UNKNOWN, "unknown")
    NAMED(OUTCOME_ABORTED, "aborted")
    NAMED(OUTCOME_FINISHED, "finished")
    NAMED(OUTCOME_FAILED, "failed")
    NAMED(OUTCOME_LIMIT, "limit")
)

/* The last line of a record. */
DECLARE_OBJECT(end,
    MEMBER_ENUM(outcome, outcome)
    MEMBER(int32_t, exit_status)
    MEMBER(int64_t, time_ms)
    MEMBER(int64_t, collector_cpu_us)
)

/* The kinds below steer a run and are not recorded. */

DECLARE_ENUM(order_kind,
    NAMED(ORDER_READ, "read")       /* answer with a reading for `round`, or for `mark` */
    NAMED(ORDER_RELEASE, "release") /* every node has read `mark`: its callers may go on */
    NAMED(ORDER_TALLY, "tally")     /* answer with the total, as a tally for `round` */
    NAMED(ORDER_CONFIRM, "confirm") /* the same, from true readings */
    NAMED(ORDER_ALLOW, "allow")     /* send a tally after growing by `bytes` over the last */
    NAMED(ORDER_STOP, "stop")       /* end the job, with `status` */
    NAMED(ORDER_DETAIL, "detail") /* answer with a detailed reading, which the collector may keep or
                                     drop */
    NAMED(ORDER_FREEZE, "freeze") /* the same, with the ranks stopped first: ORDER_STOP is to
                                     follow */
)

/* From the collector to every node. */
DECLARE_OBJECT(order,
    MEMBER_ENUM(order_kind, kind)
    MEMBER(int32_t, round)
    MEMBER(const char *, mark)
    MEMBER(int32_t, occurrence)
    MEMBER_SIZE(bytes) /* with an order to read: the room for the node's stacks */
    MEMBER(int32_t, status)
    MEMBER(int64_t, kill_after_ms) /* with ORDER_STOP: as in the settings; with ORDER_FREEZE: the
                                      most until that comes */
    MEMBER(bool, launcher_signalled) /* with ORDER_STOP: `run` has sent a launcher SIGTERM to pass
                                        on */
    MEMBER(int64_t, past_ms) /* with ORDER_DETAIL, for the sites of a peak that is over: a node's
                                `past_ms`, or 0 */
    MEMBER(int64_t, ago_ms) /* how long ago that is, for the other nodes */
)

/* A node's total PSS, for the job's limit. */
DECLARE_OBJECT(tally,
    MEMBER(int32_t, node)
    MEMBER(int32_t, round) /* UNKNOWN if it was not asked, but has used up its allowance */
    MEMBER_SIZE(pss)
)

/* A node is larger than at any of its detailed readings. */
DECLARE_OBJECT(new_high,
    MEMBER(int32_t, node)
    MEMBER_SIZE(pss)
    MEMBER(bool, resting)         /* it has come to rest there, so this may be its peak */
    MEMBER(bool, near_kill)       /* its cgroup is nearly full */
    MEMBER_BYTES(outside_pss)     /* swap and hugetlb, which count too */
    MEMBER(int64_t, past_ms)      /* by its own clock, of a peak that is over; or 0 */
    MEMBER(int64_t, past_percent) /* by how much that was above all its sites so far */
)

/* An agent's first message on each connection. It also tells the agent's clock before any message
 * that has waited. */
DECLARE_OBJECT(hello,
    MEMBER(int32_t, node)
    MEMBER(int64_t, agent) /* random, and the same on each connection */
    MEMBER(int64_t, first) /* the number, from 0, of the message that follows */
)

DECLARE_ROW(rank_id,
    MEMBER(const char *, step)
    MEMBER(int32_t, rank)
)

/* All of a node's ranks have finished, so nobody is missing when it leaves. */
DECLARE_OBJECT(finished,
    MEMBER(int32_t, node)
    MEMBER_ARRAY(rank_id, ranks, rank_count)
)

/* Between a launcher and its collector process. The collector says whether it could start, the
 * launcher how the job ended, and the collector what the launcher is to exit with. */
DECLARE_OBJECT(status,
    MEMBER(int32_t, code)
)

/* The launcher names a daemon that must answer. */
DECLARE_OBJECT(expect,
    MEMBER(int32_t, node)
    MEMBER(const char *, host)
    MEMBER(const char *, cause) /* why it cannot be heard; NULL if it can */
)

DECLARE_ROW(gpu_process,
    MEMBER(const char *, step)
    MEMBER(int32_t, rank)
    MEMBER(int32_t, pid)
)

/* From a sampler to its GPU helper. The processes of one rank are together. */
DECLARE_OBJECT(gpu_question,
    MEMBER_ARRAY(gpu_process, processes, process_count)
)

DECLARE_OBJECT(gpu_answer,
    MEMBER_STRUCT(gpu_use, use)
    MEMBER_BYTES(own_pss) /* the helper's cost */
    MEMBER(int64_t, cpu_us)
)

/* clang-format on */

#undef DECLARE_OBJECT
#undef DECLARE_ROW
#undef DECLARE_ENUM
#undef NAMED
#undef MEMBER
#undef MEMBER_SIZE
#undef MEMBER_BYTES
#undef MEMBER_ENUM
#undef MEMBER_STRUCT
#undef MEMBER_ARRAY
#undef MEMBER_UNSENT
