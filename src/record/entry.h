/* Everything that nodes, transports and the collector say to each other. An entry is one message
 * on the wire and, if it is of a recorded kind, one line of the record.
 *
 * Sizes are bytes, and UNKNOWN where they could not be read. A node stamps entries with its own
 * monotonic clock; the collector converts that to time since the job's launch before recording.
 * Any string may be NULL, unless its comment says otherwise. Entries own nothing. */
#ifndef RECORD_ENTRY_H
#define RECORD_ENTRY_H

#include "record/settings.h"

enum {
    RECORD_FORMAT_VERSION = 1,
    MAX_NODES = 1 << 20,
    MAX_ROUNDS = 1 << 16,
    MAX_GPUS = 1024, /* of a host */
};

/* The first line of a record. */
struct run {
    int32_t format_version;
    const char *version;   /* of memprofile */
    const char *command;   /* quoted as for a shell */
    const char *launcher;  /* "mpirun", "srun", ...; NULL for a plain command */
    const char *transport; /* "pmix" or "agent" */
    const char *user;
    int64_t started_unix_s;
    int64_t first_timer_ms; /* UNKNOWN if no snapshot was asked for */
    struct sampling sampling;
    int64_t size;              /* of the problem, in the user's own unit; or UNKNOWN */
    bool attached;             /* profiling began after the job did */
    const char *scheduler_job; /* in which the command was started, or NULL */
    const char *array_element; /* that job's other name if it is one of an array: "4711_3" */
    const char *hosts;         /* of the whole job if this is a node's part of it; else NULL */
    int32_t restart;           /* how often that job had been requeued, or UNKNOWN */
    int64_t started_unix_ms;
};

/* What a scheduler set aside for a job on one host. A host that is listed twice has the sum. */
struct reservation {
    const char *host; /* by the scheduler's name for it */
    int64_t bytes;    /* UNKNOWN where memory is not scheduled */
    int32_t gpus;
};

/* What the scheduler says of the job. A later one replaces an earlier one, but reservations last.
 */
struct scheduler_verdict {
    const char *name;
    const char *enforces; /* what it holds to the request: "rss", "pss", "cgroup" or "none" */
    bool ended_for_memory;
    const char *job;    /* of which the rest is said; NULL without an answer */
    const char *state;  /* in the scheduler's own word, such as "RUNNING" */
    const char *reason; /* for that state, such as "TimeLimit" */
    const char *job_name;
    const char *account;
    const char *partition;
    int32_t cpus;
    struct reservation *reservations;
    size_t reservation_count;
    const char *array_element;
    int32_t exit_status;    /* UNKNOWN until the state is final */
    int32_t restart;        /* how often the job has been requeued */
    const char *error_file; /* the job's standard error; not recorded */
};

struct numa_node {
    int32_t index;
    int64_t bytes;
    const char *cpus; /* "0-15,32-47" */
};

/* A sampler introduces itself. Under Open MPI there is one for each host. With agents there is one
 * for each host and step, so several nodes can have one host name. */
struct node {
    int32_t id;
    const char *host;        /* never NULL in a record */
    const char *daemon_name; /* NULL if there is no daemon, as for a plain command */
    int32_t daemon_pid;
    int64_t memory_bytes;
    int64_t reserved_bytes; /* the model sets it from the scheduler's reservations */
    struct numa_node *numa;
    size_t numa_count;
    const char *scheduler;      /* the name of the one that it runs under */
    const char *scheduler_job;  /* these two only if that can be asked */
    const char *scheduler_host; /* its name for the host */
};

/* One launch within the run: an MPI job, a job that it spawned, or a Slurm step. */
struct step {
    const char *name;  /* never NULL in a record */
    int32_t size;      /* the ranks that it should have, or UNKNOWN */
    const char *hosts; /* the hosts that it should have, such as "n[1-4]" */
    const char *scheduler_job;
    const char *command; /* the program or script that its ranks run, without its folder */
};

/* The step of a plain command, and of the script that launches other steps. */
#define STEP_COMMAND "command"

struct memory {
    int64_t pss;
    int64_t pss_anon;
    int64_t pss_file;
    int64_t pss_shmem;
    int64_t rss;
    int64_t hwm; /* of the tree's largest process, and never below `rss` */
    int64_t vsize;
    int64_t swap;
    int64_t hugetlb;
};

/* PSS, with the swap and hugetlb that it leaves out. */
static inline int64_t memory_held(struct memory memory)
{
    return sum_known(max64(memory.pss, 0),
                     sum_known(max64(memory.swap, 0), max64(memory.hugetlb, 0)));
}

enum process_state {
    PROCESS_READ,        /* PSS is known; with a `problem`, it is a lower bound */
    PROCESS_UNREADABLE,  /* PSS is not, and `problem` says why; RSS may be */
    PROCESS_NOT_STARTED, /* no figures */
    PROCESS_EXITED,      /* no figures: it ended before or during the reading */
};

struct numa_use {
    int32_t index;
    int64_t resident_bytes;
};

/* A rank's whole process tree, or a daemon alone. */
struct usage {
    const char *step;
    int32_t rank; /* within the step; UNKNOWN for a daemon */
    int32_t pid;
    int32_t processes;
    enum process_state state;
    struct memory memory;
    const char *binding; /* CPUs, such as "0-3" */
    const char *problem;
    struct numa_use *numa; /* with MEMPROFILE_DETAIL=mappings */
    size_t numa_count;
};

/* One process of a rank, in a snapshot. A rank's members add up to its PSS. */
struct member_use {
    const char *step;
    int32_t rank;
    int32_t pid; /* UNKNOWN for the rest of the rank */
    const char *command;
    int64_t pss;
};

enum mapping_kind {
    MAPPING_FILE, /* programs, libraries and other mapped files */
    MAPPING_HEAP,
    MAPPING_STACK,
    MAPPING_ANONYMOUS,
    MAPPING_SHARED,
    MAPPING_PROFILER, /* memprofile's own code and data */
};

/* PSS under one name, summed over a node's ranks or over its daemon. */
struct mapping {
    enum mapping_kind kind;
    const char *name; /* never NULL in a record */
    int64_t pss;
};

/* The memory cgroup whose limit binds a node's ranks. All UNKNOWN if there is no limit. */
struct cgroup_use {
    int64_t limit;
    int64_t used;  /* without reclaimable page cache */
    int64_t cache; /* reclaimable page cache */
};

/* What a node's part of the job needs at one moment. Its daemon and agent are only in `charge`.
 * Several nodes on one host may each see the same cgroup and the same shared memory. */
struct need {
    int64_t total;  /* the ranks' PSS, `unmapped_shared`, `kernel`, `swap` and `hugetlb` */
    int64_t charge; /* of a cgroup that the job has to itself on this host, with its swap and
                       without reclaimable cache; else UNKNOWN. In an update it is the highest so
                       far. */
    int64_t unmapped_shared; /* tmpfs files and System V segments, less what is in PSS */
    int64_t kernel;          /* the cgroup's kernel memory; without one, the ranks' page tables */
    int64_t reclaimable;     /* the part of PSS that is clean mapped files or lazily freed */
    int64_t swap;
    int64_t hugetlb; /* 0 unless the memory cgroup is charged for it */
};

/* One GPU, or one MIG instance of it. */
struct gpu_device {
    const char *id; /* the same for every node of a host */
    const char *name;
    int64_t memory;
    int64_t used;        /* by everybody */
    int64_t job;         /* by this node's ranks */
    const char *problem; /* why `job` is UNKNOWN */
};

/* What one rank's process tree holds on one device. */
struct gpu_share {
    const char *step;
    int32_t rank;
    const char *device; /* its id; NULL if the rank is unknown on every device */
    int64_t bytes;
};

/* A node's GPU memory; zeroed on a host without a GPU. A rank has the sum of its shares, so 0
 * without any. That is unknown if one of them is, if there is a `problem`, or if there are no
 * devices. */
struct gpu_use {
    struct gpu_device *devices;
    size_t device_count;
    struct gpu_share *shares;
    size_t share_count;
    const char *problem; /* why the driver says nothing of any rank */
};

/* The collector opens a round: a snapshot on a timer, or at a mark. */
struct round {
    int32_t index; /* 0, 1, 2... within a record */
    int64_t time_ms;
    const char *mark;   /* NULL for a timer */
    int32_t occurrence; /* of the mark's name, from 1 */
    const char *moment; /* with MARK_NEAR_PEAK, it may say why: "peak", "limit" or "kill" */
};

/* The mark of the snapshots that a run takes by itself, for their mappings. On the wire it marks an
 * answer to ORDER_SURVEY, with that order's `round` as its occurrence. */
#define MARK_NEAR_PEAK "(near peak)"

/* A node's answer in a round. A later answer from the same node replaces only the ranks that it
 * lists: they reached the mark after the first did. */
struct reading {
    int32_t node;
    int32_t round;
    const char *mark; /* on the wire, these two stand for `round` at a mark */
    int32_t occurrence;
    int64_t time_ms;
    struct usage daemon;
    struct usage *ranks;
    size_t rank_count;
    struct mapping *daemon_mappings;
    size_t daemon_mapping_count;
    struct mapping *rank_mappings;
    size_t rank_mapping_count;
    int64_t agent_pss; /* UNKNOWN without an agent */
    int64_t took_us;
    struct need need;
    struct member_use *members; /* with mappings; those of one rank are together */
    size_t member_count;
    struct gpu_use gpu;
    int64_t cpu_us; /* of the sampler's own thread, in `took_us` */
};

/* A place in a program, or a variable. A node gives an address, which the collector names; Python's
 * frames, files and segments are named from the start. */
struct frame {
    const char *function; /* demangled; or the variable's, file's or segment's name */
    const char *file;
    int32_t line;
    const char *module;   /* the path of the program or library */
    int64_t offset;       /* the address in that ELF file, inside the call or at the variable */
    const char *build_id; /* the module's, in hex; in a record only where there is no name */
};

struct frame_index {
    int32_t index; /* in the `frames` of the same stacks */
};

enum site_kind {
    SITE_HEAP,
    SITE_MMAP,
    SITE_STATIC, /* its one frame is the variable */
    SITE_STACK,
    SITE_SHARED,
    SITE_FILE,
    SITE_ALLOCATOR, /* freed, but kept */
    SITE_UNKNOWN,
    SITE_DEVICE, /* Kokkos's, on a GPU: never resident, and `error` is that of `requested` */
};

struct rank_set {
    const char *step;
    const char *ranks; /* "1,4-7" */
};

/* What one call stack, variable, segment or file holds, over all the ranks that have it. */
struct site {
    enum site_kind kind;
    bool of_mpi;                /* the MPI library, or what lies below it, made it */
    struct frame_index *frames; /* innermost first, without the allocator's own */
    size_t frame_count;
    int64_t resident;  /* its share of PSS */
    int64_t requested; /* UNKNOWN where nothing was asked for */
    int64_t error;     /* of `resident`, from sampling: one standard deviation */
    struct rank_set *holders;
    size_t holder_count;
    const char *largest_step;
    int32_t largest_rank;
    int64_t largest_resident;
    const char *label; /* what Kokkos calls it, or NULL */
    int64_t copied;    /* of `resident`: forks' own pages in blocks that are older than they */
};

struct site_share {
    int32_t site; /* in the `sites` of the same stacks */
    int64_t resident;
    int64_t requested;
};

/* One rank's part of the sites. Its shares add up to its PSS. */
struct rank_sites {
    const char *step;
    int32_t rank;
    struct site_share *shares;
    size_t share_count;
};

enum stacks_moment {
    MOMENT_ROUND,   /* a timer or a mark */
    MOMENT_PASSING, /* on the way, to show growth */
    MOMENT_PEAK,
    MOMENT_LIMIT,
    MOMENT_KILL,    /* the last reading before an out-of-memory kill */
    MOMENT_REFUSED, /* no reading: its one site is an allocation that failed, of `requested` bytes
                     */
};

/* The ranks' PSS by site, at one moment: a node's on the wire, the whole job's in a record. A later
 * one replaces an earlier one of the same round, or of the same peak, limit or kill. */
struct stacks {
    int32_t node; /* UNKNOWN for the job */
    enum stacks_moment moment;
    int32_t round;
    const char *mark; /* on the wire, these two stand for `round` at a mark */
    int32_t occurrence;
    int64_t time_ms;
    int32_t rank_count;      /* the ranks that were read */
    int32_t unsampled_count; /* those of them whose allocations were not sampled, or not all */
    const char *problem;     /* why not, or what else is lacking */
    struct frame *frames;
    size_t frame_count;
    struct site *sites; /* their `resident` adds up to the ranks' PSS */
    size_t site_count;
    struct rank_sites *singled; /* every rank of a small job, and the largest of a large one */
    size_t singled_count;
    bool of_daemons; /* each "rank" is then a daemon: its step is its name, its number its node */
};

/* Something that should have reported and did not: a host, or ranks on hosts unknown. */
struct gap {
    int32_t round; /* UNKNOWN: from the timelines, since `time_ms` */
    int64_t time_ms;
    const char *host;  /* NULL for ranks */
    const char *ranks; /* "4-7" or RANKS_ALL; NULL for a host */
    const char *step;
    const char *cause;  /* never NULL in a record */
    const char *launch; /* with RANKS_ALL: the command, if other launches were seen */
};

/* Something was launched, and none of its ranks reported. */
#define RANKS_ALL "all"

enum point_quality {
    POINT_MEASURED,  /* PSS came from the kernel */
    POINT_ESTIMATED, /* PSS is the last reading, moved by the cheap counters */
    POINT_SPIKE,     /* between two samples: RSS is the kernel's high-water mark, PSS is an upper
                        estimate, and neither holds until the next point */
};

/* A value that holds until the track's next point. */
struct point {
    int64_t time_ms;
    int64_t pss;
    int64_t rss;
    int64_t vsize;
    enum point_quality quality;
};

struct extent {
    int64_t high;
    int64_t low;
    int64_t mean; /* weighted by time */
};

/* Of every sample so far, recorded as a point or not. */
struct statistics {
    int64_t samples;
    struct extent pss;
    struct extent rss;
    struct extent vsize;
    int64_t hwm;
    int64_t vsize_peak;
    int64_t peak_time_ms; /* of the highest PSS, or RSS where PSS is unknown */
    enum point_quality peak_quality;
};

/* One process of a watched rank, or the rest of them together. */
struct process_use {
    int32_t pid;   /* UNKNOWN for the rest */
    int32_t count; /* the processes that it stands for */
    const char *command;
    bool ended;
    int64_t pss; /* UNKNOWN once it has ended */
    bool estimated;
    int64_t peak;
    bool peak_estimated;
    int64_t growth; /* bytes a second; 0 unless it grew steadily */
};

enum track_kind {
    TRACK_RANK,
    TRACK_DAEMON,
    TRACK_NODE /* the sum of a node's ranks */
};

/* The next piece of one timeline. */
struct track {
    enum track_kind kind;
    const char *step;
    int32_t rank;
    int32_t pid;
    int64_t ended_ms;             /* UNKNOWN while it runs */
    bool thinned;                 /* points were dropped to save space; highs and lows were kept */
    const char *problem;          /* why its PSS is unknown, or a lower bound */
    struct statistics statistics; /* replaces what came before */
    struct point *points;         /* follow those that came before */
    size_t point_count;
    int64_t
        earlier_hwm; /* the high-water mark that a rank had before profiling began, or UNKNOWN */
    struct process_use *processes; /* of a rank that has had several; any replace those before */
    size_t process_count;
    int64_t swap, hugetlb; /* the most that a rank has had of each; 0 in other tracks */
};

/* The next piece of a timeline that is not of processes. Its value is in each point's `pss`. */
struct named_series {
    const char *name;
    struct point *points; /* follow those that came before */
    size_t point_count;
    const char *step; /* these two name a rank; `rank` is UNKNOWN for the node's own series */
    int32_t rank;
};

/* The timeline of a need's `charge`. */
#define SERIES_CGROUP "cgroup"

/* What the node's ranks hold outside PSS, from when they first have any. */
#define SERIES_SWAPPED "swap"
#define SERIES_HUGE_PAGES "hugetlb"

/* The GPU memory of a rank that has had any, or of the node's ranks together. Its highest value is
 * always among its points, and a point is UNKNOWN from when the driver stopped answering. */
#define SERIES_GPU "gpu"

/* What a watching node has seen up to `time_ms`. Its TRACK_NODE is always among the tracks. */
struct update {
    int32_t node;
    int64_t time_ms;
    bool final; /* all its ranks have finished or ended */
    struct track *tracks;
    size_t track_count;
    struct cgroup_use cgroup; /* when `used` was highest */
    int64_t unseen_rss;       /* a higher mark than any sampled, left by one of several ranks that
                                 ended together; else UNKNOWN */
    int64_t cpu_us;           /* the sampler's cost so far */
    int64_t walks;            /* true PSS readings so far */
    int64_t agent_pss;
    struct need need; /* when its `total` was highest so far */
    struct named_series *series;
    size_t series_count;
    struct gpu_use gpu; /* each figure at its highest so far; zeroed if that is as last sent */
};

enum incident_kind {
    INCIDENT_NOTE,   /* `text` is something that the user should know */
    INCIDENT_OOM,    /* the kernel's out-of-memory killer took a process of this rank */
    INCIDENT_KILLED, /* SIGKILL ended this rank, and the out-of-memory killer did not send it */
    INCIDENT_RANK_LIMIT,
    INCIDENT_NODE_LIMIT,
    INCIDENT_JOB_LIMIT,
};

struct incident {
    enum incident_kind kind;
    int32_t node; /* UNKNOWN for the job */
    int64_t time_ms;
    const char *step;
    int32_t rank;
    int64_t limit; /* ours; for INCIDENT_OOM the cgroup's, or UNKNOWN if it has none */
    int64_t pss;   /* the true reading that passed a limit, with swap and hugetlb; or the last
                      known before a kill */
    int64_t rss;
    const char *text;
    int64_t gpu; /* above 0 if it is this, and not `pss`, that passed a rank's limit */
};

/* We or the launcher were sent a signal that asks a job to end. A later one replaces it. */
struct interruption {
    int32_t signal;
    int64_t time_ms;
};

/* What became of the command. How the job ended is for analysis/ending.h to say. */
enum outcome {
    OUTCOME_UNKNOWN,
    OUTCOME_ABORTED,
    OUTCOME_FINISHED,
    OUTCOME_FAILED,
    OUTCOME_LIMIT
};

/* The last line of a record. */
struct end {
    enum outcome outcome;
    int32_t exit_status;
    int64_t time_ms;
    int64_t collector_cpu_us;
};

/* The kinds below steer a run and are not recorded. */

enum order_kind {
    ORDER_READ,    /* answer with a reading for `round`, or for `mark` */
    ORDER_RELEASE, /* every node has read `mark`: its callers may go on */
    ORDER_TALLY,   /* answer with the total, as a tally for `round` */
    ORDER_CONFIRM, /* the same, from true readings */
    ORDER_ALLOW,   /* send an alarm after growing by `bytes` over the last tally */
    ORDER_STOP,    /* end the job, with `status` */
    ORDER_SURVEY,  /* answer with a detailed reading, which the collector may keep or drop */
    ORDER_FREEZE,  /* the same, with the ranks stopped first: ORDER_STOP is to follow */
};

/* From the collector to every node. */
struct order {
    enum order_kind kind;
    int32_t round;
    const char *mark;
    int32_t occurrence;
    int64_t bytes; /* with an order to read: the room for the node's stacks */
    int32_t status;
    int64_t kill_after_ms;   /* with ORDER_STOP: as in the settings; with ORDER_FREEZE: the most
                                until that comes */
    bool launcher_signalled; /* with ORDER_STOP: `run` has sent a launcher SIGTERM to pass on */
    /* With ORDER_SURVEY, for the sites of a peak that is over: a node's `past_ms`, or 0; and how
     * long ago that is, for the other nodes. */
    int64_t past_ms;
    int64_t ago_ms;
};

static inline bool order_reads(const struct order *order)
{
    return order->kind == ORDER_READ || order->kind == ORDER_SURVEY || order->kind == ORDER_FREEZE;
}

/* A node's total PSS, for the job's limit. */
struct tally {
    int32_t node;
    int32_t round;
    int64_t pss;
};

/* A node has used up its allowance. */
struct alarm {
    int32_t node;
    int64_t pss;
};

/* A node is larger than at any of its detailed readings. */
struct new_high {
    int32_t node;
    int64_t pss;
    bool resting;         /* it has come to rest there, so this may be its peak */
    bool near_kill;       /* its cgroup is nearly full */
    int64_t outside_pss;  /* swap and hugetlb, which count too */
    int64_t past_ms;      /* by its own clock, of a peak that is over; or 0 */
    int64_t past_percent; /* by how much that was above all its sites so far */
};

/* An agent's first message on each connection. It also tells the agent's clock before any message
 * that has waited. */
struct hello {
    int32_t node;
    int64_t agent; /* random, and the same on each connection */
    int64_t first; /* the number, from 0, of the message that follows */
};

struct rank_id {
    const char *step;
    int32_t rank;
};

/* All of a node's ranks have finished, so nobody is missing when it leaves. */
struct finished {
    int32_t node;
    struct rank_id *ranks;
    size_t rank_count;
};

/* Between a launcher and its collector process. The collector says whether it could start, the
 * launcher how the job ended, and the collector what the launcher is to exit with. */
struct status {
    int32_t code;
};

/* The launcher names a daemon that must answer. */
struct expect {
    int32_t node;
    const char *host;
    const char *cause; /* why it cannot be heard; NULL if it can */
};

struct gpu_process {
    const char *step;
    int32_t rank;
    int32_t pid;
};

/* From a sampler to its GPU helper. The processes of one rank are together. */
struct gpu_question {
    struct gpu_process *processes;
    size_t process_count;
};

struct gpu_answer {
    struct gpu_use use;
    int64_t own_pss; /* the helper's cost */
    int64_t cpu_us;
};

enum entry_kind {
    ENTRY_RUN,
    ENTRY_NODE,
    ENTRY_STEP,
    ENTRY_ROUND,
    ENTRY_READING,
    ENTRY_GAP,
    ENTRY_UPDATE,
    ENTRY_INCIDENT,
    ENTRY_END,
    ENTRY_SCHEDULER,
    ENTRY_STACKS,
    ENTRY_INTERRUPTION,
    ENTRY_SAMPLING, /* the first kind that is not recorded */
    ENTRY_ORDER,
    ENTRY_TALLY,
    ENTRY_EXPECT,
    ENTRY_ALARM,
    ENTRY_FINISHED,
    ENTRY_STATUS,
    ENTRY_NEW_HIGH,
    ENTRY_GPU_QUESTION,
    ENTRY_GPU_ANSWER,
    ENTRY_HELLO,
    ENTRY_KINDS
};

struct entry {
    enum entry_kind kind;
    int64_t sent_ms; /* the sender's clock; on the wire only */
    union {
        struct run run;
        struct node node;
        struct step step;
        struct round round;
        struct reading reading;
        struct gap gap;
        struct update update;
        struct incident incident;
        struct end end;
        struct interruption interruption;
        struct scheduler_verdict scheduler;
        struct stacks stacks;
        struct sampling sampling;
        struct order order;
        struct tally tally;
        struct expect expect;
        struct alarm alarm;
        struct finished finished;
        struct status status;
        struct new_high new_high;
        struct hello hello;
        struct gpu_question gpu_question;
        struct gpu_answer gpu_answer;
    };
};

#define MEMORY_UNKNOWN                                                                             \
    ((struct memory){UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN,       \
                     UNKNOWN})
#define CGROUP_UNKNOWN ((struct cgroup_use){UNKNOWN, UNKNOWN, UNKNOWN})
#define NEED_UNKNOWN ((struct need){UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN})

#endif
