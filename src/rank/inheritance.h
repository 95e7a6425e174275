/* What a process of the job passes on to the programs that it starts: our libraries, our variables
 * and the run's key. This runs in the hook, mostly before main. */
#ifndef RANK_INHERITANCE_H
#define RANK_INHERITANCE_H

#include "base/common.h"

/* Go reads the list of variables that the kernel made, whatever `environ` has become. Given that
 * list, the functions below change it too. */
void inheritance_begin(char **first_list);

/* In place of getenv and putenv. Shells have functions of those names, which do not work before
 * main. `setting` is NAME=VALUE, and is copied. */
const char *hook_getenv(const char *name);
void hook_putenv(const char *setting);
void hook_unsetenv(const char *names);

/* Remove the key, also from what /proc/PID/environ shows. */
void inheritance_drop_key(void);

/* Take our files of these names out of LD_PRELOAD. Returns whether any was there. */
bool inheritance_drop_library(const char *files);

/* Put the library that samples allocations first, if it was asked for and this host has it. */
void inheritance_add_stacks(void);

/* For a job of its own: pass on nothing of this profile. */
void inheritance_drop_all(void);

#endif
