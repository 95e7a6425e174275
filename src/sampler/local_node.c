#include "sampler/local_node.h"

#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "launchers/launcher.h"
#include "proc/process.h"
#include "record/wire.h"

static size_t send_entry(const struct local_node *local, struct entry *entry)
{
    struct buffer message = {0};

    entry->sent_ms = now_ms();
    wire_encode(entry, &message);
    size_t length = message.failed || message.length > WIRE_MAX_MESSAGE ? 0 : message.length;
    if (length)
        local->setup.send(local->setup.context, message.data, length);
    buffer_release(&message);
    return length;
}

/* A visitor may have come from outside the job. Texts last as long as `words`. */
static void name_scheduler(struct local_node *local, struct process_words *words, struct node *node)
{
    bool asks_rank = local->setup.policy.is_visitor && local->rank_list.count > 0;
    char *const *environment = process_words_read(
        words, &local->fs, asks_rank ? local->rank_list.ranks[0]->pid : getpid(), "environ");
    const struct launcher *scheduler = launcher_of_job(environment);

    if (!scheduler)
        return;
    node->scheduler = scheduler->name;
    node->scheduler_job = environment_get(environment, scheduler->job_variable);
    node->scheduler_host = environment_get(environment, scheduler->host_variable);
}

void local_node_introduce(struct local_node *local)
{
    struct utsname system = {0};
    struct identity daemon;
    struct process_words words = {0};
    struct arena arena = {0};

    if (local->introduced)
        return;
    local->introduced = true;
    uname(&system);
    struct entry entry = {ENTRY_NODE, .node = {.id = local->setup.node,
                                               .host = system.nodename,
                                               .daemon_pid = UNKNOWN,
                                               .reserved_bytes = UNKNOWN}};
    if (local->setup.daemon) {
        bool seen = process_identify(&local->fs, local->setup.daemon, &daemon) == 0;

        entry.node.daemon_name = seen ? daemon.name : "(hidden)";
        entry.node.daemon_pid = local->setup.daemon;
    }
    topology_describe(local->topology, &arena, &entry.node);
    name_scheduler(local, &words, &entry.node);
    send_entry(local, &entry);
    process_words_release(&words);
    arena_release(&arena);
}

size_t local_node_send(struct local_node *local, struct entry *entry)
{
    local_node_introduce(local);
    return send_entry(local, entry);
}

struct entry local_node_incident(const struct local_node *local, enum incident_kind kind,
                                 const struct rank *rank)
{
    return (struct entry){ENTRY_INCIDENT,
                          .incident = {kind, local->setup.node, now_ms(), rank ? rank->step : NULL,
                                       rank ? rank->number : (int32_t)UNKNOWN, UNKNOWN, UNKNOWN,
                                       UNKNOWN, NULL, UNKNOWN}};
}

int64_t local_node_spare_descriptors(const struct local_node *local)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    return (int64_t)(limit.rlim_cur < INT32_MAX ? limit.rlim_cur : INT32_MAX) /
           local->setup.policy.descriptor_divisor;
}

int64_t local_node_agent_pss(struct local_node *local)
{
    struct walk walk;

    return local->setup.policy.reports_own_pss && process_walk(&local->fs, getpid(), &walk) == 0
               ? walk.pss + local->helper_pss
               : UNKNOWN;
}
