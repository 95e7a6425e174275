#include "transport/pmix/worker.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "launchers/launcher.h"
#include "launchers/openmpi_inside.h"
#include "record/wire.h"
#include "transport/pmix/answers.h"
#include "transport/pmix/host.h"
#include "transport/pmix/rank_discovery.h"
#include "transport/pmix/relay.h"
#include "transport/pmix/workarounds/hold.h"
#include "transport/pmix/workarounds/job_ending.h"
#include "transport/pmix/workarounds/memory_query.h"
#include "transport/pmix/workarounds/prrte3_overflow.h"
#include "transport/pmix/workarounds/workaround.h"

enum {
    STOP_PATIENCE_MS = 2000,
    LONGEST_HOLD_MS = 1000 /* a PMIx client stops waiting after two seconds */
};

static struct {
    pthread_t thread;
    bool running;
    int mailbox;
    struct sampling sampling;
    struct sampler *sampler;
    struct rank_discovery discovery;
    struct relay relay;
    uint32_t delivered; /* batches that the launcher has */
    struct hold_stderr stderr_hold;
    bool is_launcher;
    struct finalized *held; /* ranks that wait until the launcher has our last figures */
    size_t held_count;
    int64_t hold_until_ms;
} worker;

static void send_message(void *context, const void *message, size_t length)
{
    (void)context;
    if (worker.is_launcher)
        relay_forward(&worker.relay, message, length);
    else
        answers_add(message, length);
}

static void find_ranks(void *context)
{
    (void)context;
    rank_discovery_refresh(&worker.discovery);
}

static int listen_for_ranks(void)
{
    char server[sizeof(pmix_nspace_t) + 16];
    char name[SOCKET_NAME_SIZE];
    int length = snprintf(server, sizeof server, "%s.%u", host_self()->nspace, host_self()->rank);

    rank_socket_name_of_server(server, (size_t)length, name);
    return rank_socket_listen(name);
}

static void obey(const void *message, size_t length)
{
    SCOPED(arena) arena = {0};
    struct entry entry;

    if (wire_decode(message, length, &arena, &entry, NULL) == 0 && entry.kind == ENTRY_ORDER) {
        if (entry.order.kind == ORDER_STOP && entry.order.status == STATUS_LIMIT)
            freeze_ranks_prepare();
        sampler_obey(worker.sampler, &entry.order);
    }
}

static void hold(const struct finalized *finalized)
{
    struct finalized *slot = APPEND(worker.held, worker.held_count);

    if (!slot) {
        finalized_release(finalized);
        return;
    }
    *slot = *finalized;
    if (worker.held_count == 1) {
        worker.hold_until_ms = now_ms() + LONGEST_HOLD_MS;
        rank_discovery_refresh(&worker.discovery);
    }

    sampler_rank_finishing(worker.sampler, slot->rank.nspace, (int32_t)slot->rank.rank);
}

static void release_held(void)
{
    for (size_t i = 0; i < worker.held_count; i++)
        finalized_release(&worker.held[i]);
    worker.held_count = 0;
}

static void read_mail(void)
{
    for (struct mail *mail; (mail = mailbox_take()); free(mail)) {
        switch (mail->kind) {
        case MAIL_ORDER:
            obey(mail->bytes, mail->length);
            break;
        case MAIL_ANSWER:
            relay_take_answer(&worker.relay, mail);
            break;
        case MAIL_DELIVERED:
            worker.delivered++;
            break;
        case MAIL_QUERY:
            if (!mailbox_is_closed())
                query_answer((const struct query *)mail->bytes, sampler_node(worker.sampler));
            break;
        case MAIL_FINALIZED:
            if (!mailbox_is_closed())
                hold((const struct finalized *)mail->bytes);
            break;
        }
    }
}

/* Returns when to call again. */
static int64_t do_what_is_due(void)
{
    int64_t next = NEVER;

    /* The sampler comes first: when a rank has died, its news must beat the teardown. */
    sampler_run(worker.sampler);
    bool delivered = answers_send() == worker.delivered;
    if (delivered || now_ms() >= worker.hold_until_ms)
        release_held();
    if (worker.held_count > 0)
        next = worker.hold_until_ms;
    if (worker.sampling.watch && !worker.is_launcher && workaround_is_on(WORKAROUND_HOLD_STDERR))
        next = min64(next, hold_stderr_run(&worker.stderr_hold, worker.sampler, delivered));
    worker.discovery.launched = worker.relay.settled;
    if (worker.relay.settled)
        local_node_introduce(sampler_node(worker.sampler));
    next = min64(next, rank_discovery_run(&worker.discovery));
    if (worker.is_launcher)
        next = min64(next, relay_run(&worker.relay));
    answers_send();
    return min64(next, sampler_due(worker.sampler));
}

static void serve(void)
{
    while (!mailbox_is_closed()) {
        int64_t next = do_what_is_due();
        struct pollfd watched[] = {
            {worker.mailbox, POLLIN, 0},
            {worker.is_launcher && !worker.relay.collector_lost ? worker.relay.collector : -1,
             POLLIN, 0},
            {sampler_fd(worker.sampler), POLLIN, 0},
        };
        poll(watched, COUNT_OF(watched), ms_until(next));
        if (watched[0].revents)
            read_mail();
        if (watched[1].revents && !mailbox_is_closed())
            relay_take_order(&worker.relay);
    }
}

/* Open MPI 5's launcher keeps memory for each message from another daemon. */
static struct sampler_policy choose_policy(void)
{
    return (struct sampler_policy){
        .message_allowance =
            worker.is_launcher ? CHEAP_MESSAGE_ALLOWANCE : COSTLY_MESSAGE_ALLOWANCE,
        .thins_timelines = !worker.is_launcher,
        .descriptor_divisor = GUEST_DESCRIPTOR_DIVISOR,
        .term_sender = TERM_BY_LAUNCHER,
        .freezes_over_limit = workaround_is_on(WORKAROUND_FREEZE_RANKS),
        .reaps_ranks = true,
    };
}

static void *work(void *unused)
{
    int listener = -1;

    if (host_connect()) {
        /* Before all else: the host does not wait for us, and a rank may mark as it starts. */
        listener = listen_for_ranks();
        if (!worker.is_launcher)
            host_listen();
        worker.discovery.sampler = worker.sampler = sampler_create(&(struct local_node_setup){
            .node = (int32_t)host_self()->rank,
            .daemon = getpid(),
            .policy = choose_policy(),
            .sampling = worker.sampling,
            .send = send_message,
            .find_ranks = find_ranks,
        });
    }
    if (listener >= 0 && worker.sampler)
        sampler_serve_ranks(worker.sampler, listener, NULL);
    else if (listener >= 0)
        close(listener);
    if (worker.sampler) {
        serve();
        read_mail();
        if (worker.is_launcher)
            sampler_flush(worker.sampler);
    } else if (worker.is_launcher && !mailbox_is_closed()) {
        say("this launcher's PMIx server lacks what we need, so there will be no profile; the job "
            "goes on");
    }
    mailbox_close();
    /* If we failed to start, no rank may be left waiting for us. */
    for (struct mail *mail; (mail = mailbox_take()); free(mail)) {
        if (mail->kind == MAIL_FINALIZED && !worker.sampler)
            finalized_release((const struct finalized *)mail->bytes);
        if (mail->kind == MAIL_QUERY && !worker.sampler)
            query_answer((const struct query *)mail->bytes, NULL);
    }
    hold_stderr_release(&worker.stderr_hold);
    sampler_destroy(worker.sampler);
    return unused;
}

int worker_start(const struct sampling *sampling, int collector, struct error *error)
{
    sigset_t all;
    sigset_t before;

    worker.sampling = *sampling;
    worker.is_launcher = collector >= 0;
    worker.relay = (struct relay){.collector = collector, .obey = obey};
    answers_plan();
    worker.mailbox = mailbox_open();
    if (worker.mailbox < 0)
        return fail(error, "cannot make a descriptor: %s", strerror(errno));
    /* The thread inherits this mask, and so never takes a signal meant for the host. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int problem = pthread_create(&worker.thread, NULL, work, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (problem) {
        mailbox_close();
        return fail(error, "cannot start a thread: %s", strerror(problem));
    }
    worker.running = true;
    if (workaround_is_on(WORKAROUND_MEMORY_QUERY))
        query_install();
    if (workaround_is_on(WORKAROUND_PRRTE3_OVERFLOW))
        prrte3_overflow_install();
    if (sampling->watch && workaround_is_on(WORKAROUND_HOLD_FINALIZE))
        hold_finalize_install();
    pthread_setname_np(worker.thread, WORKER_NAME);
    return 0;
}

void worker_stop(bool holds_pmix_lock)
{
    int64_t deadline_ms = now_ms() + STOP_PATIENCE_MS;

    if (!worker.running)
        return;
    mailbox_close();
    tables_shut();
    while (pthread_tryjoin_np(worker.thread, NULL) == EBUSY && now_ms() < deadline_ms) {
        if (holds_pmix_lock && host_is_broadcasting())
            return;
        nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    }
    worker.running = false;
}
