/* How `memprofile run` and `doctor` learn whether a launcher loads the component. With this
 * variable set, the component prints the answer with the launcher's path, a line with PMIx's
 * version and one with the launch agent, and the launcher exits before it starts anything. */
#ifndef BASE_PROBE_H
#define BASE_PROBE_H

#define PROBE_VARIABLE "MEMPROFILE_PROBE"
#define PROBE_ANSWER "memprofile component loaded by "

/* ssh passes no environment, but each Open MPI forwards variables of its own prefix to its
 * daemons. This one carries the sampling settings, in hexadecimal. */
#define SIGNAL_ORTE "OMPI_MCA_memprofile_sampling"
#define SIGNAL_PRRTE "PMIX_MCA_memprofile_sampling"

#endif
