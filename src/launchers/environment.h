/* Reading a list of NAME=VALUE strings that may be another process's. This runs in the hook. */
#ifndef LAUNCHERS_ENVIRONMENT_H
#define LAUNCHERS_ENVIRONMENT_H

#include "base/common.h"

/* Who a rank is, from its environment. */
struct rank_identity {
    int32_t rank;
    int32_t size;      /* of its step, or UNKNOWN */
    const char *hosts; /* of its step, or NULL */
    char step[128];    /* holds no space */
};

/* The value of the first of these variables that is set, or NULL. Either argument may be NULL. */
const char *environment_get(char *const *environment, const char *names);

/* The same, as a number of up to nine digits; or UNKNOWN. */
int32_t environment_number(char *const *environment, const char *names);

/* Fill in a rank from these variables, and name its step by `prefix` and by each of those in `step`
 * that is set, with dots between. False if the environment has no such rank. */
bool environment_rank(char *const *environment, struct rank_identity *identity, const char *rank,
                      const char *size, const char *prefix, const char *step);

#endif
