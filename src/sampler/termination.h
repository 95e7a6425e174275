/* Ending a node's ranks: one SIGTERM for each process, and SIGKILL at the order's deadline.
 *
 * The policy may leave the SIGTERM to a launcher. One may take seconds to begin, and would blame a
 * rank that died first, so after a limit the policy can have the ranks kept stopped until that
 * signal has come. A rank that then goes on growing is killed early. */
#ifndef SAMPLER_TERMINATION_H
#define SAMPLER_TERMINATION_H

#include "sampler/local_node.h"

/* For an order that gives no deadline. It is Slurm's default. */
enum {
    DEFAULT_KILL_AFTER_MS = 30000
};

/* Start it zeroed. */
struct termination {
    enum {
        TERMINATION_NOT_ORDERED,
        TERMINATION_EXPECTED, /* the ranks are stopped until `due_ms` */
        TERMINATION_FREEZING,
        TERMINATION_WAITING
    } stage;
    bool over_limit;
    bool by_launcher; /* it sends the SIGTERM */
    int64_t kill_ms;
    int64_t due_ms;
};

static inline int64_t termination_kill_after_ms(const struct order *order)
{
    return order->kill_after_ms == UNKNOWN ? DEFAULT_KILL_AFTER_MS : order->kill_after_ms;
}

/* ORDER_FREEZE: stop the ranks. They go on by themselves if no order to end them follows. */
void termination_freeze(struct termination *termination, struct local_node *local,
                        const struct order *order);

void termination_begin(struct termination *termination, struct local_node *local,
                       const struct order *order);

/* Returns when to call again. */
int64_t termination_run(struct termination *termination, struct local_node *local);

/* Leave no rank stopped. */
void termination_finish(struct termination *termination, struct local_node *local);

#endif
