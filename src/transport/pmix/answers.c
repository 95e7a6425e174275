#include "transport/pmix/answers.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "launchers/launcher.h"
#include "launchers/openmpi_inside.h"
#include "record/entry.h"
#include "record/wire.h"
#include "transport/pmix/host.h"
#include "transport/pmix/mailbox.h"

enum {
    KEY_SIZE = 48,
    DEFAULT_REQUESTS = 4096
};

/* A node by itself, or every plan.groups'th node from `first` on. It has at most one lookup in
 * progress, and only that lookup's callback touches it. */
struct group {
    atomic_bool running;
    int32_t first;
    int32_t node; /* the one being fetched */
    bool sweeps;  /* and then those after it */
    uint32_t *sequences;
    size_t sequence_count;
};

/* Static, and never freed: the host may call back at any time until it exits. */
static struct {
    int32_t singles; /* nodes 1 to this have a lookup each */
    int32_t groups;
    struct group **all; /* by their first nodes, from 1 */
    size_t count;
    _Atomic int32_t node_count;
} plan;

/* ORTE keeps pending requests, the job's own included, in a table of fixed size. We take at most
 * half of it. PRRTE's table grows. */
void answers_plan(void)
{
    int32_t requests = environment_number(environ, "OMPI_MCA_orte_pmix_server_max_reqs");
    int32_t most = (requests > 0 ? requests : DEFAULT_REQUESTS) / 2;

    plan.singles = openmpi_is_orte() ? (int32_t)min64(most / 2, MAX_NODES) : MAX_NODES;
    plan.groups = plan.singles == MAX_NODES ? 0 : most - plan.singles;
}

bool answers_have_room(void)
{
    return plan.singles + plan.groups > 0;
}

static bool is_grouped(int32_t node)
{
    return node > plan.singles && plan.groups > 0;
}

static int32_t first_of_group(int32_t node)
{
    return plan.singles + 1 + (node - plan.singles - 1) % plan.groups;
}

static const char *name_batch(char key[static KEY_SIZE], int32_t node, uint32_t sequence)
{
    snprintf(key, KEY_SIZE, "memprofile.%d.%u", node, sequence);
    return key;
}

static const char *name_notice(char key[static KEY_SIZE], int32_t node)
{
    snprintf(key, KEY_SIZE, "memprofile.group.%d", first_of_group(node));
    return key;
}

static struct buffer batch;

void answers_add(const void *message, size_t length)
{
    if (batch.length + length > WIRE_MAX_MESSAGE)
        answers_send();
    wire_add_frame(&batch, message, length);
}

uint32_t answers_send(void)
{
    static uint32_t sent;
    int32_t node = (int32_t)host_self()->rank;
    char key[KEY_SIZE];

    if (batch.length > 0 && !batch.failed && !mailbox_is_closed() &&
        host_publish(name_batch(key, node, sent), batch.data, batch.length, !is_grouped(node))) {
        sent++;
        /* Without its notice, the batch is fetched with the next. */
        if (is_grouped(node) && !host_publish(name_notice(key, node), &node, sizeof node, true))
            mailbox_post(MAIL_DELIVERED, NULL, 0);
    }
    buffer_release(&batch);
    return sent;
}

static void stop(struct group *group)
{
    group->running = false;
    mailbox_post(MAIL_ANSWER, NULL, 0);
}

/* That of the node being fetched; NULL if memory ran out. */
static uint32_t *next_sequence(struct group *group)
{
    size_t position = (size_t)((group->node - group->first) / max64(plan.groups, 1));

    while (group->sequence_count <= position)
        if (!APPEND(group->sequences, group->sequence_count))
            return NULL;
    return &group->sequences[position];
}

static found_handler on_fetched;
static found_handler on_notice;

/* Each lookup is made from the callback of the last, on the host's own thread, as a launcher that
 * is going down would not wait for ours. That also keeps a node's batches in order. */
static void fetch(struct group *group, int32_t node, bool sweeps)
{
    char key[KEY_SIZE];
    bool asked;

    group->node = node;
    group->sweeps = sweeps;
    if (node < plan.node_count) {
        const uint32_t *sequence = next_sequence(group);

        asked = sequence &&
                host_lookup(name_batch(key, node, *sequence), !is_grouped(node), on_fetched, group);
    } else {
        asked = host_lookup(name_notice(key, group->first), true, on_notice, group);
    }
    if (!asked)
        stop(group);
}

static void on_fetched(void *context, const struct found *found)
{
    struct group *group = context;

    if (found->is_absent && is_grouped(group->node)) {
        fetch(group, group->sweeps ? group->node + plan.groups : MAX_NODES, group->sweeps);
    } else if (found->count == 1 && mailbox_post(MAIL_ANSWER, found->bytes, found->length)) {
        ++*next_sequence(group);
        fetch(group, group->node, group->sweeps);
    } else {
        stop(group);
    }
}

/* Of notices that came together, only one can be read, so then every node is tried. */
static void on_notice(void *context, const struct found *found)
{
    struct group *group = context;
    int32_t node = 0;

    if (found->count == 1 && found->length == sizeof node)
        memcpy(&node, found->bytes, sizeof node);
    if (found->count == 0)
        stop(group);
    else if (is_grouped(node) && first_of_group(node) == group->first)
        fetch(group, node, false);
    else
        fetch(group, group->first, true);
}

void answers_await(int32_t node_count)
{
    plan.node_count = node_count;
    for (int32_t first = 1; first < node_count && first <= plan.singles + plan.groups; first++) {
        if (plan.count < (size_t)first && !APPEND(plan.all, plan.count))
            return;
        struct group **group = &plan.all[first - 1];

        if ((*group || (*group = calloc(1, sizeof **group))) &&
            !atomic_exchange(&(*group)->running, true)) {
            (*group)->first = first;
            fetch(*group, first, true);
        }
    }
}
