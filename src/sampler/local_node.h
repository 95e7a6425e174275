/* What every part of a node's sampler works on, and its one way to speak. */
#ifndef SAMPLER_LOCAL_NODE_H
#define SAMPLER_LOCAL_NODE_H

#include "sampler/rank_list.h"
#include "sampler/topology.h"

/* Takes one encoded entry to the collector. It must not block for long, and copies what it keeps.
 */
typedef void site_sender(void *context, const void *message, size_t length);

/* The process that a sampler lives in. */
enum site_home {
    SITE_IN_DAEMON, /* a thread of a remote daemon, whose launcher keeps memory for each message */
    SITE_IN_LAUNCHER, /* a thread of the launcher itself */
    SITE_IN_AGENT,
    SITE_IN_HEAD, /* the loop of `memprofile run`, beside the collector */
};

struct site_setup {
    const char *root; /* of /proc and /sys; NULL for the real ones */
    int32_t node;
    pid_t daemon; /* 0 for none */
    enum site_home home;
    bool launcher_passes_term; /* in an agent: its ranks' launcher passes SIGTERM on to them */
    int64_t reserved_bytes;    /* or UNKNOWN */
    struct sampling sampling;
    site_sender *send;
    void (*find_ranks)(void *context); /* enter any that are new, now; may be NULL */
    void *context;
};

struct site {
    struct site_setup setup;
    struct procfs fs;
    struct roster roster;
    struct hwloc_topology *topology;
    bool introduced;
};

static inline void site_find_ranks(const struct site *site)
{
    if (site->setup.find_ranks)
        site->setup.find_ranks(site->setup.context);
}

/* Send the node's introduction, unless that has been done. */
void site_introduce(struct site *site);

/* Stamp an entry and send it, after the introduction. Returns its size on the wire. */
size_t site_send(struct site *site, struct entry *entry);

/* An incident on this node, now, with its figures UNKNOWN. `rank` may be NULL. */
struct entry site_incident(const struct site *site, enum incident_kind kind,
                           const struct rank *rank);

/* How many descriptors one part of the sampler may hold for ranks. A daemon needs several for each
 * rank itself, and must never run out because of us. */
int64_t site_spare_descriptors(const struct site *site);

/* The PSS of this process if it is an agent; otherwise UNKNOWN. */
int64_t site_agent_pss(struct site *site);

#endif
