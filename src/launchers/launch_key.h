/* What tells one running launch from every other, on all its hosts: a hash of the way back to the
 * launcher, which each of its daemons has among its arguments. */
#ifndef LAUNCHERS_LAUNCH_KEY_H
#define LAUNCHERS_LAUNCH_KEY_H

#include "proc/procfs.h"

struct launch_key {
    char text[17]; /* hexadecimal; "" if there is none */
};

/* Of a daemon, or of the remote shell or srun that started one. */
struct launch_key launch_key_in(struct procfs *fs, pid_t pid);

/* Of a launcher on this host, from its children. */
struct launch_key launch_key_find(struct procfs *fs, pid_t launcher);

#endif
