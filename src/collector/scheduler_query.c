#include "collector/scheduler_query.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/ending.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/words.h"
#include "launchers/launcher.h"

enum {
    ANSWER_MS = 20000,
    LAST_WAIT_MS = 1000,
    SETTLE_MS = 2000 /* the most that we pause, in all, for a job to reach its final state */
};

/* What has been said so far, but for the reservations, which are recorded once. */
static struct scheduler_verdict known(const struct scheduler_query *query)
{
    struct scheduler_verdict verdict = query->output->record.scheduler;

    verdict.name = query->scheduler->name;
    if (!verdict.job)
        verdict.cpus = verdict.exit_status = verdict.restart = UNKNOWN;
    verdict.reservation_count = 0;
    return verdict;
}

static void record_verdict(struct scheduler_query *query, struct scheduler_verdict verdict)
{
    record_output_add(query->output, &(struct entry){ENTRY_SCHEDULER, .scheduler = verdict});
    record_output_flush(query->output);
}

static void take_answer(struct scheduler_query *query, const char *job, char *answer)
{
    struct scheduler_verdict verdict = known(query);
    const struct scheduler_verdict *before = &query->output->record.scheduler;
    bool is_repeat = text_equal(job, verdict.job);

    if (!job && (verdict.enforces = query->scheduler->enforcement(answer)))
        record_verdict(query, verdict);
    if (!job || !query->scheduler->read_job(answer, job, &query->output->record.arena, &verdict))
        return;
    query->unanswered = 0;
    if (is_repeat)
        verdict.reservation_count = 0;
    if (!is_repeat || !text_equal(verdict.state, before->state) ||
        !text_equal(verdict.reason, before->reason) || verdict.restart != before->restart)
        record_verdict(query, verdict);
    free(verdict.reservations);
}

static void on_answer(void *context, struct buffer *answer, bool timed_out)
{
    struct scheduler_question *question = context;

    question->query->open_count--;
    if (!timed_out && answer->length > 0 && !answer->failed)
        take_answer(question->query, question->job, answer->data);
}

static void ask(struct scheduler_query *query, const char *const *command, const char *job)
{
    struct scheduler_question *question = query->questions;

    if (query->open_count == COUNT_OF(query->questions))
        return;
    while (question->command.readable)
        question++;
    *question = (struct scheduler_question){
        query, job, {.ended = on_answer, .context = question, .deadline_ms = now_ms() + ANSWER_MS}};
    query->open_count +=
        query_start(&question->command, query->base, (char *const *)command, FD_PIPE) == 0;
}

void scheduler_query_ask(struct scheduler_query *query)
{
    SCOPED(words) command = {0};

    if (!query->job)
        return;
    query->unanswered++;
    words_split(&command, query->scheduler->job_command);
    words_add(&command, "%s", query->job);
    ask(query, (const char *const *)command.list, query->job);
}

void scheduler_query_start(struct scheduler_query *query, const struct node *node)
{
    const struct launcher *scheduler = launcher_of_name(node->scheduler);
    const char *job = node->scheduler_job;

    if (scheduler && !query->scheduler) {
        query->scheduler = scheduler;
        record_verdict(query, known(query));
        if (scheduler->settings_command)
            ask(query, scheduler->settings_command, NULL);
    }
    if (!scheduler || scheduler != query->scheduler || !scheduler->job_command || !job ||
        *job == '-' || table_get(&query->jobs, job, strlen(job)))
        return;
    query->job = record_text(&query->output->record, job);
    xtable_put(&query->jobs, query->job, strlen(job), query);
    scheduler_query_ask(query);
}

void scheduler_query_prepare(struct scheduler_query *query, const struct launcher *scheduler,
                             const char *job)
{
    query->scheduler = scheduler;
    query->job = query->output->record.scheduler.job = record_text(&query->output->record, job);
}

static void await_answers(struct scheduler_query *query, int64_t deadline_ms)
{
    for (size_t i = 0; i < COUNT_OF(query->questions); i++) {
        query->questions[i].command.deadline_ms = deadline_ms;
        while (query->questions[i].command.readable)
            query_wait(&query->questions[i].command, deadline_ms);
    }
}

void scheduler_query_finish(struct scheduler_query *query)
{
    int64_t deadline_ms = now_ms() + LAST_WAIT_MS;

    await_answers(query, deadline_ms);
    if (now_ms() < deadline_ms)
        scheduler_query_ask(query);
    await_answers(query, deadline_ms);
    for (int pause_ms = SETTLE_MS / 32;
         pause_ms <= SETTLE_MS / 2 && now_ms() < deadline_ms + SETTLE_MS &&
         ending_awaits_scheduler(&query->output->record);
         pause_ms *= 2) {
        poll(NULL, 0, pause_ms);
        scheduler_query_ask(query);
        await_answers(query, deadline_ms + SETTLE_MS);
    }
}

void scheduler_query_release(struct scheduler_query *query)
{
    for (size_t i = 0; i < COUNT_OF(query->questions); i++)
        query_cancel(&query->questions[i].command);
    table_release(&query->jobs);
}
