/* What the launchers that go by the name mpiexec have in common. */
#ifndef LAUNCHERS_MPIEXEC_H
#define LAUNCHERS_MPIEXEC_H

#include "launchers/flags.h"
#include "launchers/launcher.h"

extern const struct flag_table mpiexec_flags;

/* A rank by PMI's variables. */
bool mpiexec_identify(char *const *environment, struct rank_identity *identity);

#endif
