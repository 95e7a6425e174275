#include "collector/job_limit.h"

#include "base/timer.h"

/* A node that does not answer must not keep the others from being judged. */
enum {
    LONGEST_WAIT_MS = 5000,
    SHORTEST_REST_MS = 50,
    REST_FACTOR = 5
};

static void conclude(void *context, const struct gather *gather);

static void ask(struct job_limit *job_limit, enum order_kind kind)
{
    struct order order = {.kind = kind, .round = ++job_limit->round};
    int64_t timeout_ms = job_limit->output->record.run.sampling.timeout_ms;

    job_limit->newcomer = false;
    job_limit->sum = 0;
    job_limit->asked_ms = record_output_now(job_limit->output);
    job_limit->asking = gather_open(
        job_limit->peers, (struct gather){.order = order, GATHER_JOINING, conclude, job_limit},
        kind == ORDER_CONFIRM ? timeout_ms : min64(timeout_ms, LONGEST_WAIT_MS));
    peers_send(job_limit->peers, &order);
}

static int64_t node_count(const struct job_limit *job_limit)
{
    return max64((int64_t)job_limit->peers->awaited, 1);
}

/* Only this round's answers count: an older figure could end a job that has since shrunk. */
static void conclude(void *context, const struct gather *gather)
{
    struct job_limit *job_limit = context;
    struct peers *peers = job_limit->peers;
    int64_t now = record_output_now(job_limit->output), sum = job_limit->sum;
    bool confirmed = gather->order.kind == ORDER_CONFIRM;

    job_limit->asking = NULL;
    job_limit->told = 0;
    for (size_t id = 0; id < peers->count; id++) {
        if (!gather_has_answer(gather, id))
            peers->all[id].told_pss = 0;
        job_limit->told = sum_known(job_limit->told, peers->all[id].told_pss);
    }
    if (sum > job_limit->limit && !confirmed) {
        ask(job_limit, ORDER_CONFIRM);
    } else if (sum > job_limit->limit) {
        record_output_add(
            job_limit->output,
            &(struct entry){ENTRY_INCIDENT,
                            .incident = {INCIDENT_JOB_LIMIT, UNKNOWN, now, NULL, UNKNOWN,
                                         job_limit->limit, sum, UNKNOWN, NULL, UNKNOWN}});
        job_limit->limit = 0;
        job_limit->exceeded(job_limit->context);
    } else {
        /* The floor keeps a job that sits at its limit from talking all the time. */
        job_limit->allowance = max64(max64((job_limit->limit - sum) / 2, job_limit->limit / 100) /
                                         node_count(job_limit),
                                     KIB);
        job_limit->rest_until_ms =
            now +
            max64(confirmed ? (now - job_limit->asked_ms) * REST_FACTOR : 0, SHORTEST_REST_MS);
        peers_send(job_limit->peers,
                   &(struct order){.kind = ORDER_ALLOW, .bytes = job_limit->allowance});
        if (job_limit->newcomer || job_limit->told > job_limit->limit)
            timer_start(job_limit->timer, job_limit->rest_until_ms - now);
    }
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    ask(context, ORDER_TALLY);
}

static void ask_soon_if_near(struct job_limit *job_limit)
{
    bool is_near =
        job_limit->told > job_limit->limit - job_limit->allowance * node_count(job_limit);

    if (!job_limit->timer)
        job_limit->timer = timer_new(job_limit->peers->base, on_timer, job_limit);
    if (!job_limit->asking && (job_limit->newcomer || is_near) &&
        !evtimer_pending(job_limit->timer, NULL))
        timer_start(job_limit->timer,
                    job_limit->rest_until_ms - record_output_now(job_limit->output));
}

void job_limit_rejoin(struct job_limit *job_limit)
{
    job_limit->newcomer = true;
    if (job_limit->limit)
        ask_soon_if_near(job_limit);
}

void job_limit_take(struct job_limit *job_limit, struct peer *peer, const struct tally *tally)
{
    if (job_limit->limit == 0 || tally->pss < 0)
        return;
    job_limit->newcomer |= !peer->has_told && tally->round == UNKNOWN;
    job_limit->told = sum_known(max64(job_limit->told - peer->told_pss, 0), tally->pss);
    peer->has_told = true;
    peer->told_pss = tally->pss;
    ask_soon_if_near(job_limit);
    if (job_limit->asking && tally->round == job_limit->round &&
        !gather_has_answer(job_limit->asking, (size_t)tally->node)) {
        job_limit->sum = sum_known(job_limit->sum, tally->pss);
        gather_answer(job_limit->asking, (size_t)tally->node);
    }
}
