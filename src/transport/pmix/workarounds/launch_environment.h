/* launch-environment, for ORTE 4 and PRRTE 3 and 4: each copies the environment before it loads us,
 * and gives its children that private copy. */
#ifndef TRANSPORT_PMIX_WORKAROUNDS_LAUNCH_ENVIRONMENT_H
#define TRANSPORT_PMIX_WORKAROUNDS_LAUNCH_ENVIRONMENT_H

/* Set a variable, or with NULL remove it, for this process and for those that it will start. */
void launch_environment_set(const char *name, const char *value);

/* The same in one such copy. The list and its strings are from malloc. */
void launch_environment_set_in(char ***copy, const char *name, const char *value);

#endif
