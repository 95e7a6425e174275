/* What every part of a node's sampler works on, and its one way to speak. */
#ifndef NODE_SITE_H
#define NODE_SITE_H

#include "node/roster.h"
#include "node/topology.h"

/* Takes one encoded entry to the collector. It must not block for long, and copies what it keeps.
 */
typedef void site_sender(void *context, const void *message, size_t length);

struct site_setup {
    const char *root; /* of /proc and /sys; NULL for the real ones */
    int32_t node;
    pid_t daemon;           /* 0 for none */
    bool in_agent;          /* this process is memprofile's own, and its PSS is reported */
    bool messages_cost;     /* the launcher keeps some memory for every message */
    int64_t reserved_bytes; /* or UNKNOWN */
    struct sampling sampling;
    site_sender *send;
    void *context;
};

struct site {
    struct site_setup setup;
    struct procfs fs;
    struct roster roster;
    struct hwloc_topology *topology;
    bool introduced;
};

/* Send the node's introduction, unless that has been done. */
void site_introduce(struct site *site);

/* Stamp an entry and send it, after the introduction. Returns its size on the wire. */
size_t site_send(struct site *site, struct entry *entry);

/* An incident on this node, now, with its figures UNKNOWN. `rank` may be NULL. */
struct entry site_incident(const struct site *site, enum incident_kind kind,
                           const struct rank *rank);

/* The PSS of this process if it is an agent; otherwise UNKNOWN. */
int64_t site_agent_pss(struct site *site);

#endif
