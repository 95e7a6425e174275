/* A step's name holds a process or job id, which tells a person nothing and differs between runs.
 * So each step gets a label and a number. Running out of memory is fatal. */
#ifndef ANALYSIS_STEP_LABELS_H
#define ANALYSIS_STEP_LABELS_H

#include "record/record.h"

/* A zeroed struct is empty. */
struct step_labels {
    struct arena arena;
    struct table by_name;
    struct table by_label;
    size_t taken;     /* of the record's steps */
    int32_t launched; /* those of them that are not STEP_COMMAND */
};

/* Label the steps that the record has gained. No two get one label, and none changes later. */
void step_labels_update(struct step_labels *labels, const struct record *record);
void step_labels_release(struct step_labels *labels);

/* A step that was never introduced goes by its name. NULL for NULL. */
const char *step_label(const struct step_labels *labels, const char *name);

/* From 1 in the order of their start; 0 for STEP_COMMAND; UNKNOWN if it was never introduced. */
int32_t step_number(const struct step_labels *labels, const char *name);

#endif
