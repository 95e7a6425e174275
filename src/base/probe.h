/* How `memprofile run` and `doctor` learn whether a launcher loads the component. With this
 * variable set, the component prints the answer with the launcher's path, a line with PMIx's
 * version and one with the launch agent, and the launcher exits before it starts anything. */
#ifndef BASE_PROBE_H
#define BASE_PROBE_H

#define PROBE_VARIABLE "MEMPROFILE_PROBE"
#define PROBE_ANSWER "memprofile component loaded by "

#endif
