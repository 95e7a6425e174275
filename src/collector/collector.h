/* The job's collector: it keeps the timers, asks the nodes, records and prints what they say, and
 * decides when the job is to end. It knows nothing of PMIx or sockets. */
#ifndef COLLECTOR_COLLECTOR_H
#define COLLECTOR_COLLECTOR_H

#include "collector/missing.h"

struct event_base;
struct collector;

struct transport {
    const char *name;
    /* An order may come again, for a node that joined late. ORDER_STOP comes once, and the
     * transport then ends the job. */
    order_sender *broadcast;
    void *context;
    struct causes causes;
    bool hosts_node_zero; /* its sampler runs in the collector's own process */
    bool messages_cost;   /* those from other hosts stay in the launcher's memory */
    /* Whether the job is seen to have ended by itself. NULL if only its status will tell. */
    bool (*job_is_over)(void *context);
    unseen_finder *find_unseen; /* may be NULL */
};

struct collector_setup {
    struct event_base *base;
    const struct settings *settings; /* must outlive the collector */
    struct transport transport;
    char *const *command; /* NULL-terminated */
    const char *launcher; /* or NULL */
    bool attached;        /* the job was running before, and is not ours to end */
};

/* Create the record's files. NULL if that fails, as record_output_open says. */
struct collector *collector_create(const struct collector_setup *setup, struct error *error);
void collector_destroy(struct collector *collector);

/* The job is launched: time starts now. Later calls do nothing. */
void collector_start(struct collector *collector);

/* Time spent in a scheduler's queue does not count towards the timers. */
void collector_hold_timers(struct collector *collector, bool hold);

/* The job left the queue this long before the timers were started or let go. */
void collector_backdate(struct collector *collector, int64_t elapsed_ms);

/* A launcher has been started, so it is a fault if no rank of it is ever seen. */
void collector_expect_ranks(struct collector *collector);

/* How many steps it has heard of, apart from the command's own. */
size_t collector_launched_steps(const struct collector *collector);

/* A node's connection has ended. Unless it said that it has finished, it is missing for this cause,
 * until it says hello again. */
void collector_node_left(struct collector *collector, int32_t node, const char *cause);

/* A node has not spoken, and with a `cause` never will. Both strings must outlive the collector. */
void collector_miss_node(struct collector *collector, int32_t node, const char *host,
                         const char *cause);

/* Whether every rank of the steps that are known so far has a timeline. */
bool collector_has_all_ranks(const struct collector *collector);

/* Whether some agent has not said that it has finished, even one that is lost and may come back.
 * After the order to end the job: whether any is still there. */
bool collector_awaits_agents(const struct collector *collector);

/* Take in a message of the node `from`, or of the transport itself if that is UNKNOWN. A node
 * cannot speak for another, except through a transport that passes UNKNOWN. */
int collector_receive(struct collector *collector, int32_t from, const void *message, size_t length,
                      struct error *error);

/* We or the launcher were sent this signal. It is recorded at once, as SIGKILL may follow. */
void collector_note_signal(struct collector *collector, int number);

/* The job has ended with `job_status`, which is UNKNOWN if its launcher was killed. Print the
 * closing report, finish the record, and return the status to exit with. */
int collector_finish(struct collector *collector, int32_t job_status);

/* The same for an attached job, whose status we never learn. Ours says whether all was seen. */
int collector_detach(struct collector *collector, bool job_has_ended);

#endif
