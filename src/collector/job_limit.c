#include "collector/job_limit.h"

#include "base/timer.h"

/* A node that does not answer must not keep the others from being judged. */
enum {
    LONGEST_WAIT_MS = 5000,
    SHORTEST_REST_MS = 50,
    REST_FACTOR = 5
};

void quota_repeat(const struct quota *quota)
{
    if (quota->asking)
        quota->broadcast(quota->context,
                         &(struct order){.kind = quota->confirming ? ORDER_CONFIRM : ORDER_TALLY,
                                         .round = quota->round});
}

static void ask(struct quota *quota, bool confirm)
{
    quota->asking = true;
    quota->confirming = confirm;
    quota->newcomer = false;
    quota->answers = 0;
    quota->asked_ms = journal_now(quota->journal);
    timer_start(quota->timer,
                confirm ? quota->timeout_ms : min64(quota->timeout_ms, LONGEST_WAIT_MS));
    quota->round++;
    quota_repeat(quota);
}

static int64_t node_count(const struct quota *quota)
{
    return max64((int64_t)quota->peers->awaited, 1);
}

/* Only this round's answers count: an older figure could convict a job that has since shrunk. */
static int64_t sum_answers(struct quota *quota)
{
    int64_t sum = 0;

    quota->told = 0;
    for (size_t id = 0; id < quota->peers->count; id++) {
        struct peer *peer = &quota->peers->all[id];

        if (peer->tally_round != quota->round)
            peer->told_pss = 0;
        sum = sum_known(sum, peer->tally_round == quota->round ? peer->answered_pss : 0);
        quota->told = sum_known(quota->told, peer->told_pss);
    }
    return sum;
}

static void conclude(struct quota *quota)
{
    int64_t now = journal_now(quota->journal);
    int64_t sum = sum_answers(quota);

    quota->asking = false;
    event_del(quota->timer);
    if (sum > quota->limit && !quota->confirming) {
        ask(quota, true);
    } else if (sum > quota->limit) {
        journal_add(quota->journal,
                    &(struct entry){ENTRY_INCIDENT,
                                    .incident = {INCIDENT_JOB_LIMIT, UNKNOWN, now, NULL, UNKNOWN,
                                                 quota->limit, sum, UNKNOWN, NULL}});
        quota->limit = 0;
        quota->exceeded(quota->context);
    } else {
        /* The floor keeps a job that sits at its limit from talking all the time. */
        quota->allowance =
            max64(max64((quota->limit - sum) / 2, quota->limit / 100) / node_count(quota), KIB);
        quota->rest_until_ms =
            now +
            max64(quota->confirming ? (now - quota->asked_ms) * REST_FACTOR : 0, SHORTEST_REST_MS);
        quota->broadcast(quota->context,
                         &(struct order){.kind = ORDER_ALLOW, .bytes = quota->allowance});
        if (quota->newcomer || quota->told > quota->limit)
            timer_start(quota->timer, quota->rest_until_ms - now);
    }
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    struct quota *quota = context;

    (void)fd, (void)what;
    if (quota->asking)
        conclude(quota);
    else
        ask(quota, false);
}

void quota_start(struct quota *quota, struct event_base *base)
{
    quota->timer = timer_new(base, on_timer, quota);
}

void quota_release(struct quota *quota)
{
    timer_free(quota->timer);
}

void quota_review(struct quota *quota)
{
    if (!quota->asking || quota->answers < quota->peers->live)
        return;
    for (size_t id = 0; id < quota->peers->count; id++)
        if (quota->peers->all[id].state == PEER_LIVE &&
            quota->peers->all[id].tally_round != quota->round)
            return;
    conclude(quota);
}

void quota_take(struct quota *quota, struct peer *peer, const struct tally *tally)
{
    if (quota->limit == 0 || tally->pss < 0)
        return;
    quota->newcomer |= !peer->has_told && tally->round == UNKNOWN;
    quota->told = sum_known(max64(quota->told - peer->told_pss, 0), tally->pss);
    peer->told_pss = tally->pss;
    peer->has_told = true;
    if (quota->asking) {
        if (tally->round != quota->round || peer->tally_round == quota->round)
            return;
        peer->tally_round = quota->round;
        peer->answered_pss = tally->pss;
        quota->answers++;
        quota_review(quota);
    } else if ((quota->newcomer ||
                quota->told > quota->limit - quota->allowance * node_count(quota)) &&
               !evtimer_pending(quota->timer, NULL)) {
        timer_start(quota->timer, quota->rest_until_ms - journal_now(quota->journal));
    }
}
