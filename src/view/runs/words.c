#include "view/runs/words.h"

const struct state_words run_state_words[RUN_STATES] = {
    [RUN_KILLED] = {"killed", "ended for lack of memory, or by a limit"},
    [RUN_STOPPED] = {"stopped", "ended by a SIGKILL whose cause is not known"},
    [RUN_RUNNING] = {"running", "still running"},
    [RUN_GROWING] = {"growing", "not seen to finish, and still growing"},
    [RUN_UNSEEN] = {"unseen", "with ranks or hosts that were not seen"},
    [RUN_UNMEASURED] = {"unmeasured", "too short to measure, or without a sample"},
    [RUN_DAMAGED] = {"damaged", "with damaged lines in the record"},
    [RUN_UNFINISHED] = {"unfinished", "not seen to finish"},
    [RUN_INCOMPLETE] = {"incomplete", "with an incomplete profile"},
    [RUN_ATTACHED] = {"attached", "watched for only part of the time"},
    [RUN_SNAPSHOT] = {"snapshot", "seen only in snapshots"},
    [RUN_WHOLE] = {"whole", "seen whole"},
};

const char *outlier_side(const struct run_row *row)
{
    return row->outlier > 0 ? "high" : row->outlier < 0 ? "low" : NULL;
}
