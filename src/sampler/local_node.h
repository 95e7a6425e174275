/* What every part of a node's sampler works on, and how it sends. */
#ifndef SAMPLER_LOCAL_NODE_H
#define SAMPLER_LOCAL_NODE_H

#include "sampler/need/need.h"
#include "sampler/rank_list.h"

/* Who sends SIGTERM to each rank's process group, when the job is ordered to end. */
enum term_sender {
    TERM_BY_SAMPLER,
    TERM_BY_SIGNALLED_LAUNCHER, /* if the order says that it was signalled; else the sampler */
    TERM_BY_LAUNCHER,
};

enum {
    /* Where each message leaves memory behind in a launcher: under 2 MiB a day. */
    COSTLY_MESSAGE_ALLOWANCE = 1,
    /* Where it leaves nothing, the allowance only bounds the record. */
    CHEAP_MESSAGE_ALLOWANCE = 8,
};

enum {
    /* Another program needs several for each rank, and must never run out because of us. */
    GUEST_DESCRIPTOR_DIVISOR = 8,
    OWN_DESCRIPTOR_DIVISOR = 3,
};

/* How a sampler is to behave in the process that it lives in. Its transport decides. */
struct sampler_policy {
    int message_allowance;  /* for timelines, as a multiple of the smallest */
    bool thins_timelines;   /* as the allowance runs down */
    int descriptor_divisor; /* each user of descriptors may hold the process's limit over this */
    enum term_sender term_sender;
    bool freezes_over_limit;  /* ranks are kept stopped until the launcher's SIGTERM has come */
    bool reports_own_pss;     /* the process is there only to sample, so its memory is our cost */
    bool shares_thread;       /* not all of the thread's CPU time is the sampler's */
    bool reaps_ranks;         /* they are children of the process */
    bool peaks_omit_children; /* a peak that a rank reports as it exits is of one process */
    bool is_visitor;          /* it came after the job began, and never signals it */
    bool keeps_record_small;  /* in place of the allowance; see send_policy.c */
};

/* For a sampler that runs beside every job of a site. */
#define SITE_POLICY                                                                                \
    ((struct sampler_policy){.message_allowance = CHEAP_MESSAGE_ALLOWANCE,                         \
                             .descriptor_divisor = OWN_DESCRIPTOR_DIVISOR,                         \
                             .reports_own_pss = true,                                              \
                             .is_visitor = true,                                                   \
                             .keeps_record_small = true})

/* Takes one encoded entry to the collector. It must not block for long, and copies what it keeps.
 */
typedef void message_sender(void *context, const void *message, size_t length);

struct local_node_setup {
    const char *root; /* of /proc and /sys; NULL for the real ones */
    int32_t node;
    pid_t daemon; /* 0 for none; rank_list_set_daemon may give one before anything is sent */
    struct sampler_policy policy;
    struct sampling sampling;
    message_sender *send;
    void (*find_ranks)(void *context); /* enter any that are new, now; may be NULL */
    void *context;
};

struct local_node {
    struct local_node_setup setup;
    struct procfs fs;
    struct rank_list rank_list;
    struct own_cgroup cgroup;
    struct unmapped unmapped;
    struct hwloc_topology *topology; /* of CPUs and NUMA nodes only; NULL if that failed */
    int64_t stacks_room;             /* as the last order to read gave it; 0 before */
    struct gpu_reader *gpu;          /* NULL without a GPU */
    int64_t helper_pss;              /* the cost of its helper; 0 without one */
    int64_t helper_cpu_us;
    int64_t walkers_cpu_us; /* of the threads that snapshots have used */
    int64_t breach_ms;      /* when it reported a limit of its own; 0 if it has not */
    bool introduced;
    bool is_cut_off; /* no order can come for now, so nothing should wait for one */
};

/* Start a zeroed node. */
void local_node_init(struct local_node *local, const struct local_node_setup *setup);
void local_node_release(struct local_node *local);

/* The CPUs that a process's main thread may run on, such as "0-3"; or NULL. */
const char *local_node_binding(const struct local_node *local, struct arena *arena, pid_t pid);

static inline void local_node_find_ranks(const struct local_node *local)
{
    if (local->setup.find_ranks)
        local->setup.find_ranks(local->setup.context);
}

/* The rank of a process that may be new, or NULL. */
static inline struct rank *local_node_owner(struct local_node *local, pid_t pid)
{
    if (!rank_list_owner(&local->rank_list, pid)) {
        local_node_find_ranks(local);
        rank_list_discover(&local->rank_list, true);
    }
    return rank_list_owner(&local->rank_list, pid);
}

/* Send the node's introduction, unless that has been done. */
void local_node_introduce(struct local_node *local);

/* Stamp an entry and send it, after the introduction. Returns its size on the wire. */
size_t local_node_send(struct local_node *local, struct entry *entry);

/* An incident on this node, now, with its figures UNKNOWN. `rank` may be NULL. */
struct entry local_node_incident(const struct local_node *local, enum incident_kind kind,
                                 const struct rank *rank);

/* How many descriptors one part of the sampler may hold for ranks. */
int64_t local_node_spare_descriptors(const struct local_node *local);

/* The PSS of this process and its GPU helper, if the policy asks for it; otherwise UNKNOWN. */
int64_t local_node_agent_pss(struct local_node *local);

#endif
