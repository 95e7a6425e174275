#include "sampler/local_node.h"

#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/wire.h"

static size_t send_entry(const struct site *site, struct entry *entry)
{
    struct buffer message = {0};

    entry->sent_ms = now_ms();
    wire_encode(entry, &message);
    size_t length = message.failed || message.length > WIRE_MAX_MESSAGE ? 0 : message.length;
    if (length)
        site->setup.send(site->setup.context, message.data, length);
    buffer_release(&message);
    return length;
}

void site_introduce(struct site *site)
{
    struct utsname system = {0};
    struct identity daemon;
    struct arena arena = {0};

    if (site->introduced)
        return;
    site->introduced = true;
    uname(&system);
    struct entry entry = {ENTRY_NODE, .node = {.id = site->setup.node,
                                               .host = system.nodename,
                                               .daemon_pid = UNKNOWN,
                                               .reserved_bytes = site->setup.reserved_bytes}};
    if (site->setup.daemon) {
        bool seen = process_identify(&site->fs, site->setup.daemon, &daemon) == 0;

        entry.node.daemon_name = seen ? daemon.name : "(hidden)";
        entry.node.daemon_pid = site->setup.daemon;
    }
    topology_describe(site->topology, &arena, &entry.node);
    send_entry(site, &entry);
    arena_release(&arena);
}

size_t site_send(struct site *site, struct entry *entry)
{
    site_introduce(site);
    return send_entry(site, entry);
}

struct entry site_incident(const struct site *site, enum incident_kind kind,
                           const struct rank *rank)
{
    return (struct entry){ENTRY_INCIDENT,
                          .incident = {kind, site->setup.node, now_ms(), rank ? rank->step : NULL,
                                       rank ? rank->number : (int32_t)UNKNOWN, UNKNOWN, UNKNOWN,
                                       UNKNOWN, NULL}};
}

int64_t site_spare_descriptors(const struct site *site)
{
    struct rlimit limit = {0};
    bool is_guest = site->setup.home == SITE_IN_DAEMON || site->setup.home == SITE_IN_LAUNCHER;

    getrlimit(RLIMIT_NOFILE, &limit);
    return (int64_t)(limit.rlim_cur < INT32_MAX ? limit.rlim_cur : INT32_MAX) / (is_guest ? 8 : 3);
}

int64_t site_agent_pss(struct site *site)
{
    struct walk walk;

    return site->setup.home == SITE_IN_AGENT && process_walk(&site->fs, getpid(), &walk) == 0
               ? walk.pss
               : UNKNOWN;
}
