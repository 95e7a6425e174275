#include "analysis/ending.h"

#include <signal.h>

#include "base/text.h"

/* A job that runs on for longer than this has survived the signal. */
enum {
    SURVIVAL_MS = 5 * 60 * 1000
};

static bool ran_inside_job(const struct record *record)
{
    return !record->run.hosts && record->run.scheduler_job &&
           text_equal(record->run.scheduler_job, record->scheduler.job);
}

static bool was_signalled(const struct record *record)
{
    return record->interruption.signal > 0 &&
           record->end.time_ms < sum_known(record->interruption.time_ms, SURVIVAL_MS);
}

/* A job that is being cleared up shows no other state. If we still ran in it, it was cut short. */
static enum ending scheduler_says(const struct record *record)
{
    static const struct {
        const char *state;
        enum ending ending;
    } states[] = {{"COMPLETED", ENDING_FINISHED},         {"FAILED", ENDING_FAILED},
                  {"NODE_FAIL", ENDING_FAILED},           {"CANCELLED", ENDING_CANCELLED},
                  {"PREEMPTED", ENDING_CANCELLED},        {"TIMEOUT", ENDING_TIMED_OUT},
                  {"REQUEUED", ENDING_CANCELLED},         {"DEADLINE", ENDING_TIMED_OUT},
                  {"OUT_OF_MEMORY", ENDING_OUT_OF_MEMORY}};
    const struct scheduler_verdict *scheduler = &record->scheduler;

    if (scheduler->ended_for_memory)
        return ENDING_OUT_OF_MEMORY;
    for (size_t i = 0; i < COUNT_OF(states); i++)
        if (text_equal(scheduler->state, states[i].state))
            return states[i].ending;
    if (!text_equal(scheduler->state, "COMPLETING"))
        return ENDING_UNKNOWN;
    if (text_equal(scheduler->reason, "TimeLimit"))
        return ENDING_TIMED_OUT;
    return ran_inside_job(record) ? ENDING_CANCELLED : ENDING_UNKNOWN;
}

bool ending_awaits_scheduler(const struct record *record)
{
    return text_equal(record->scheduler.state, "COMPLETING") &&
           scheduler_says(record) == ENDING_UNKNOWN && !was_signalled(record);
}

/* The scheduler's word comes first, then a signal, then the kernel's counters, then the status. */
enum ending ending_of(const struct record *record, const struct ending_signs *signs)
{
    const struct end *end = &record->end;
    enum ending said = scheduler_says(record);
    int32_t signal = record->interruption.signal;
    bool stops_early = end->outcome == OUTCOME_UNKNOWN, failed = end->outcome == OUTCOME_FAILED;

    if (record->running || (record->run.attached && end->outcome == OUTCOME_ABORTED))
        return ENDING_UNKNOWN;
    if (end->outcome == OUTCOME_ABORTED || end->outcome == OUTCOME_LIMIT)
        return ENDING_BY_US;
    /* A scheduler that polls ends a job for its memory just as if it had been cancelled. */
    if (signs->over_reservation && signal != SIGINT &&
        (said == ENDING_CANCELLED || (said == ENDING_UNKNOWN && stops_early)))
        return ENDING_OUT_OF_MEMORY;
    /* "Finished" and "failed" name no cause, and are of a script that may hold other launches. */
    if (said > ENDING_CANCELLED)
        return said;
    /* A launcher that has an allocation of its own cancels it when it is interrupted. */
    if (said == ENDING_CANCELLED && (ran_inside_job(record) || !was_signalled(record)))
        return said;
    if (was_signalled(record))
        return ENDING_INTERRUPTED;
    if (signs->oom_kill || (signs->near_reservation && stops_early) ||
        (signs->over_reservation &&
         (signs->sigkill || (failed && (signs->cut_off || record->run.hosts)))))
        return ENDING_OUT_OF_MEMORY;
    if (stops_early || record->run.attached || record->run.hosts)
        return said;
    return failed ? ENDING_FAILED : ENDING_FINISHED;
}

static const struct {
    const char *name, *words;
} endings[] = {[ENDING_UNKNOWN] = {"unknown", "was not followed to its end"},
               [ENDING_FINISHED] = {"finished", "finished"},
               [ENDING_FAILED] = {"failed", "failed"},
               [ENDING_CANCELLED] = {"cancelled", "was cancelled"},
               [ENDING_TIMED_OUT] = {"timed_out", "reached its time limit"},
               [ENDING_INTERRUPTED] = {"interrupted", "was interrupted"},
               [ENDING_BY_US] = {"ended_by_us", "was ended as asked"},
               [ENDING_OUT_OF_MEMORY] = {"out_of_memory", "ran out of memory"}};

const char *ending_name(enum ending ending)
{
    return endings[ending].name;
}

const char *ending_words(const struct record *record, enum ending ending)
{
    enum outcome outcome = record->end.outcome;

    if (record->running)
        return "is running";
    if (outcome == OUTCOME_LIMIT)
        return "was ended by a memory limit";
    return ending == ENDING_UNKNOWN && outcome == OUTCOME_FINISHED ? "ended"
                                                                   : endings[ending].words;
}
