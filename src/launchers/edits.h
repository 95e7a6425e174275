/* Changing the command line of a launcher that has just started. The edits travel among its
 * settings, as "N=WORD" to replace word N and "+N=WORD" to insert one before it, in the order of N.
 * This runs in the hook. */
#ifndef LAUNCHERS_EDITS_H
#define LAUNCHERS_EDITS_H

#include "base/common.h"

#define EDIT_REPLACE "%d="
#define EDIT_INSERT "+%d="

bool is_edit(const char *setting);

/* Start this program anew with the edits among `settings`, each of which ends in a NUL. Returns if
 * there are none, or it cannot. */
void edits_apply(char *const *words, const char *settings, size_t length);

#endif
