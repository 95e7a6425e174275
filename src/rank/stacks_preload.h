/* Keeps the library that samples allocations out of launchers and daemons, whose memory is
 * measured, and first in the LD_PRELOAD of what they start. This runs in the hook. */
#ifndef RANK_STACKS_PRELOAD_H
#define RANK_STACKS_PRELOAD_H

/* If this process has the library, start `program` anew without it. Returns if not, or it cannot.
 */
void stacks_preload_leave(const char *program, char *const *words);

/* Put it first for the children, if stacks were asked for and this host has it. */
void stacks_preload_pass_on(void);

#endif
