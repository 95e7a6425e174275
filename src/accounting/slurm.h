/* What sacct's text and its JSON have in common. */
#ifndef ACCOUNTING_SLURM_H
#define ACCOUNTING_SLURM_H

#include "accounting/job_list.h"

/* Whether a job in this state has ended: "COMPLETED", "CANCELLED by 1001", a state that sacct cut
 * ("OUT_OF_ME+"), or its short code ("CD"), in either case. A cut state that could also be an
 * unfinished one ("COMPLET+") has not. `state` need not end in a NUL. */
bool slurm_state_is_finished(const char *state, size_t length);

/* Whether it is OUT_OF_MEMORY, in any of those forms. */
bool slurm_state_is_out_of_memory(const char *state, size_t length);

/* Tell the user how to mend a file that has jobs but none of their steps. */
void slurm_note_no_steps(struct job_list *list, const char *file);

#endif
