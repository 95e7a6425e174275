/* A job can set its ranks' LD_PRELOAD with a flag, which replaces the one that has our libraries.
 */
#ifndef LAUNCHERS_PRELOAD_FLAGS_H
#define LAUNCHERS_PRELOAD_FLAGS_H

#include "launchers/launch.h"

/* Add the edits that put the hook after each such value and, for stacks, their library before. */
void preload_flags_edit(const struct launch *launch, struct buffer *settings);

#endif
