#include "analysis/processes.h"

/* It must have most of the rank's rate, and most of what all the processes have together: workers
 * that take turns can each grow as fast as their rank does. One that is far faster than the rank
 * has only just begun, or grows as another shrinks. */
const struct process_use *processes_grower(const struct processes *processes, double rank_growth)
{
    const double most = 0.75;
    const struct process_use *fastest = NULL;
    double total = 0;

    for (size_t i = 0; i < processes->count; i++) {
        const struct process_use *process = &processes->items[i];

        total += (double)max64(process->growth, 0);
        if (!fastest || process->growth > fastest->growth)
            fastest = process;
    }
    if (!fastest || fastest->pid == UNKNOWN || rank_growth <= 0)
        return NULL;
    double rate = (double)fastest->growth;
    return rate >= most * total && rate >= most * rank_growth && rate <= 2 * rank_growth ? fastest
                                                                                         : NULL;
}
