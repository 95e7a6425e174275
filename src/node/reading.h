/* A true reading of the node's daemon and ranks. */
#ifndef NODE_READING_H
#define NODE_READING_H

#include "node/site.h"

/* Read the daemon and every rank, now. Arrays and strings go into the arena. The caller sets the
 * round or mark. Returns -1 if memory ran out. */
int reading_take(struct site *site, struct arena *arena, struct reading *reading);

#endif
