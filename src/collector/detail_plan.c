#include "collector/detail_plan.h"

#include "base/clock.h"

enum {
    /* CPU time that readings may take beyond the budget. Half is kept for peaks that last. */
    SAVINGS_US = 2000000,
    /* A reading is followed by a rest of this many times its cost. */
    SHORT_REST = 4,
    LONG_REST = 50,
    /* It waits this long for its answers, and some multiple of what it should take. */
    LEAST_WAIT_MS = 3000,
    WAIT_FACTOR = 4,
    MERGE_US = 500, /* the collector's work for each node */
    FIRST_PASSING_MS = 500,
    PASSING_DIVISOR = 6, /* the gap is this share of the time so far: under 80 in a day */
    DAY_MS = 86400000,
};

#define JOB_ALLOWANCE (16 * MIB)
#define NODE_ALLOWANCE (512 * KIB)

/* By how much the job must have passed its highest reading. */
static int64_t step_percent(const struct detail_plan *plan, bool resting)
{
    double cpu_share = (double)plan->spent_us / SAVINGS_US;

    if (plan->message_share >= 1)
        return resting ? 25 : 100;
    if (resting)
        return plan->message_share >= 0.75 || cpu_share >= 1 ? 5 : 1;
    return plan->message_share >= 0.4 || cpu_share >= 0.5 ? 25 : 4;
}

static int64_t duration_us(const struct detail_plan *plan, size_t nodes)
{
    return plan->took_us + MERGE_US * (int64_t)nodes;
}

int64_t detail_plan_wait_ms(const struct detail_plan *plan, size_t nodes)
{
    return LEAST_WAIT_MS + WAIT_FACTOR * duration_us(plan, nodes) / 1000;
}

bool detail_plan_looks_back(const struct detail_plan *plan, const struct job_level *level)
{
    return level->past_percent >= step_percent(plan, true);
}

int64_t detail_plan_due(const struct detail_plan *plan, const struct job_level *level)
{
    int64_t step = max64(level->highest_read / 100 * step_percent(plan, level->resting), MIB);
    int64_t short_rest = plan->closed_ms + duration_us(plan, plan->nodes) * SHORT_REST / 1000;
    int64_t long_rest = max64(plan->closed_ms + plan->cpu_us * LONG_REST / 1000, short_rest);
    bool has_savings = plan->spent_us < SAVINGS_US;

    if (level->pss - step > level->highest_read || (level->near_kill && plan->message_share < 1) ||
        detail_plan_looks_back(plan, level))
        return has_savings ? short_rest : long_rest;
    if (!plan->shows_growth || level->pss == 0)
        return NEVER;
    return max64(max64(plan->passing_ms, FIRST_PASSING_MS),
                 plan->spent_us < SAVINGS_US / 2 ? short_rest : long_rest);
}

void detail_plan_pay(struct detail_plan *plan, int64_t now, int64_t took_us, int64_t cpu_us,
                     int64_t costly_bytes, size_t nodes)
{
    int64_t elapsed = now - plan->closed_ms;
    double allowance = (double)(JOB_ALLOWANCE + NODE_ALLOWANCE * (int64_t)nodes);
    double left = plan->message_share - (double)elapsed / DAY_MS;

    plan->took_us = clamp64(took_us, 0, 1000 * (int64_t)DAY_MS);
    plan->cpu_us = clamp64(cpu_us, 0, plan->took_us);
    plan->spent_us =
        max64(plan->spent_us - elapsed * plan->cpu_budget_ppm / 1000, 0) + plan->cpu_us;
    plan->message_share = (left > 0 ? left : 0) + (double)costly_bytes / allowance;
    plan->closed_ms = now;
    plan->nodes = nodes;
}

bool detail_plan_takes_passing(struct detail_plan *plan, int64_t time_ms)
{
    if (!plan->shows_growth || time_ms < max64(plan->passing_ms, FIRST_PASSING_MS))
        return false;
    int64_t gap = plan->message_share >= 1     ? 3 * time_ms
                  : plan->message_share >= 0.4 ? time_ms
                                               : time_ms / PASSING_DIVISOR;
    plan->passing_ms = time_ms + max64(gap, FIRST_PASSING_MS);
    return true;
}
