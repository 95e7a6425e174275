/* What a reader needs to rebuild the past: levels of RSS, how much of a sample was resident, and
 * what was freed. Call these with the table locked. They may change errno. */
#ifndef RANK_ALLOCATIONS_HISTORY_H
#define RANK_ALLOCATIONS_HISTORY_H

#include "rank/allocations/table.h"

enum {
    HISTORY_LARGE = 256 << 10 /* a smaller sample is not worth a level of its own */
};

/* For the constructor. It needs no lock. */
void history_check_clock(void);

/* For a new table, which may be a child's copy. */
void history_start(struct allocation_table *table);

/* Fills in the fields from `born_us` on. */
void history_note_birth(struct allocation_table *table, struct table_sample *sample);

/* Call it while the sample is still in the table, and its memory still there. Fills in its death,
 * and returns whether it lived at any moment that a reader may ask for. */
bool history_note_death(struct allocation_table *table, struct table_sample *sample);

/* The memory of a large sample has been returned. The first needs no lock, and says whether the
 * second has anything to do. */
bool history_awaits_return(void);
void history_note_return(struct allocation_table *table);

#endif
