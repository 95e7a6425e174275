#include "collector/job_limit.h"

#include "base/timer.h"

/* A node that does not answer must not keep the others from being judged. */
enum {
    LONGEST_WAIT_MS = 5000,
    SHORTEST_REST_MS = 50,
    REST_FACTOR = 5
};

void job_limit_repeat(const struct job_limit *job_limit)
{
    if (job_limit->asking)
        job_limit->broadcast(
            job_limit->context,
            &(struct order){.kind = job_limit->confirming ? ORDER_CONFIRM : ORDER_TALLY,
                            .round = job_limit->round});
}

static void ask(struct job_limit *job_limit, bool confirm)
{
    job_limit->asking = true;
    job_limit->confirming = confirm;
    job_limit->newcomer = false;
    job_limit->answers = 0;
    job_limit->asked_ms = record_output_now(job_limit->output);
    timer_start(job_limit->timer,
                confirm ? job_limit->timeout_ms : min64(job_limit->timeout_ms, LONGEST_WAIT_MS));
    job_limit->round++;
    job_limit_repeat(job_limit);
}

static int64_t node_count(const struct job_limit *job_limit)
{
    return max64((int64_t)job_limit->peers->awaited, 1);
}

/* Only this round's answers count: an older figure could end a job that has since shrunk. */
static int64_t sum_answers(struct job_limit *job_limit)
{
    int64_t sum = 0;

    job_limit->told = 0;
    for (size_t id = 0; id < job_limit->peers->count; id++) {
        struct peer *peer = &job_limit->peers->all[id];

        if (peer->tally_round != job_limit->round)
            peer->told_pss = 0;
        sum = sum_known(sum, peer->tally_round == job_limit->round ? peer->answered_pss : 0);
        job_limit->told = sum_known(job_limit->told, peer->told_pss);
    }
    return sum;
}

static void conclude(struct job_limit *job_limit)
{
    int64_t now = record_output_now(job_limit->output);
    int64_t sum = sum_answers(job_limit);

    job_limit->asking = false;
    event_del(job_limit->timer);
    if (sum > job_limit->limit && !job_limit->confirming) {
        ask(job_limit, true);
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
            now + max64(job_limit->confirming ? (now - job_limit->asked_ms) * REST_FACTOR : 0,
                        SHORTEST_REST_MS);
        job_limit->broadcast(job_limit->context,
                             &(struct order){.kind = ORDER_ALLOW, .bytes = job_limit->allowance});
        if (job_limit->newcomer || job_limit->told > job_limit->limit)
            timer_start(job_limit->timer, job_limit->rest_until_ms - now);
    }
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    struct job_limit *job_limit = context;

    (void)fd, (void)what;
    if (job_limit->asking)
        conclude(job_limit);
    else
        ask(job_limit, false);
}

void job_limit_start(struct job_limit *job_limit, struct event_base *base)
{
    job_limit->timer = timer_new(base, on_timer, job_limit);
}

void job_limit_release(struct job_limit *job_limit)
{
    timer_free(job_limit->timer);
}

void job_limit_review(struct job_limit *job_limit)
{
    if (!job_limit->asking || job_limit->answers < job_limit->peers->live)
        return;
    for (size_t id = 0; id < job_limit->peers->count; id++)
        if (job_limit->peers->all[id].state == PEER_LIVE &&
            job_limit->peers->all[id].tally_round != job_limit->round)
            return;
    conclude(job_limit);
}

static void update_told(struct job_limit *job_limit, struct peer *peer, int64_t pss)
{
    job_limit->told = sum_known(max64(job_limit->told - peer->told_pss, 0), pss);
    peer->told_pss = pss;
    peer->has_told = true;
}

static void ask_soon_if_near(struct job_limit *job_limit)
{
    bool is_near =
        job_limit->told > job_limit->limit - job_limit->allowance * node_count(job_limit);

    if (!job_limit->asking && (job_limit->newcomer || is_near) &&
        !evtimer_pending(job_limit->timer, NULL))
        timer_start(job_limit->timer,
                    job_limit->rest_until_ms - record_output_now(job_limit->output));
}

void job_limit_take_alarm(struct job_limit *job_limit, struct peer *peer, const struct alarm *alarm)
{
    if (job_limit->limit == 0 || alarm->pss < 0)
        return;
    job_limit->newcomer |= !peer->has_told;
    update_told(job_limit, peer, alarm->pss);
    ask_soon_if_near(job_limit);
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
    update_told(job_limit, peer, tally->pss);
    ask_soon_if_near(job_limit);
    if (job_limit->asking && tally->round == job_limit->round &&
        peer->tally_round != job_limit->round) {
        peer->tally_round = job_limit->round;
        peer->answered_pss = tally->pss;
        job_limit->answers++;
        job_limit_review(job_limit);
    }
}
