/* Passing the component on, when `memprofile run` has injected it and nothing is enabled. */
#ifndef TRANSPORT_PMIX_INJECTION_H
#define TRANSPORT_PMIX_INJECTION_H

/* In a launcher or daemon, before it starts anything. Its own daemons will load the component too,
 * and its ranks get the user's search path back. Under the agent transport they get the hook. */
void injection_pass_on(void);

#endif
