/* How to start the program that reads one host of a running job:
 *
 *     memprofile-probe TARGET SAMPLING
 *
 * TARGET    job:ID      every step of the scheduler's job, and its batch script
 *           pid:PID     a launcher's ranks on this host; or any other process's tree
 *           launch:KEY  a launcher's ranks on another host, by the key from launch_key_find
 * SAMPLING  from sampling_format. Limits and stacks are ignored.
 *
 * No word needs quotes in a shell. It speaks as lines.h says, under a random name. It sends its
 * ENTRY_NODE (with id 0) and its steps at once, even if it has no ranks, and then obeys each
 * ENTRY_ORDER but those that would stop or freeze the job.
 *
 * It ends when its output breaks, or its input ends; a watch then sends its last update first. It
 * also ends if no input comes within SAMPLING's timeout, or then for PROBE_SILENCE_MS, so a head
 * that sends an empty message now and then leaves nothing behind a cut cable. When the job ends it
 * sends its last update, ENTRY_FINISHED and a farewell. On any other failure it sends a farewell
 * with the cause.
 */
#ifndef TRANSPORT_STDIO_PROBE_H
#define TRANSPORT_STDIO_PROBE_H

#define PROBE_FILE "memprofile-probe" /* for install_find_private */

#define TARGET_JOB "job:"
#define TARGET_PID "pid:"
#define TARGET_LAUNCH "launch:"

enum {
    PROBE_SILENCE_MS = 60000
};

#endif
