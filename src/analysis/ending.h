/* How a job ended. A record holds only evidence, and this is the one place that weighs it. */
#ifndef ANALYSIS_ENDING_H
#define ANALYSIS_ENDING_H

#include "record/record.h"

enum ending {
    ENDING_UNKNOWN, /* also while the job runs */
    ENDING_FINISHED,
    ENDING_FAILED,
    ENDING_CANCELLED,
    ENDING_TIMED_OUT,
    ENDING_INTERRUPTED,
    ENDING_BY_US, /* at a limit, or after the last snapshot */
    ENDING_OUT_OF_MEMORY
};

/* What the incidents and timelines show. */
struct ending_signs {
    bool oom_kill; /* the kernel's killer took a rank */
    bool sigkill;  /* whoever sent it */
    bool cut_off;  /* some host was not seen to the end */

    /* Only where the scheduler polls, and of the job's last seconds. */
    bool over_reservation;
    bool near_reservation; /* over, or so near that it may have passed it unrecorded */
};

enum ending ending_of(const struct record *record, const struct ending_signs *signs);

/* Whether the scheduler is about to say more than it has, so that it is worth asking again. */
bool ending_awaits_scheduler(const struct record *record);

/* For programs: "timed_out". */
const char *ending_name(enum ending ending);

/* What follows "the job": "reached its time limit". */
const char *ending_words(const struct record *record, enum ending ending);

#endif
