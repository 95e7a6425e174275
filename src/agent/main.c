/* memprofile-agent: the sampler of a node on which no daemon can host one.
 *
 *     memprofile-agent PARENT                  for `run`; see step.c
 *     memprofile-agent probe TARGET SAMPLING   for `attach`; see probe.c */
#include <event2/event.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "agent/modes.h"
#include "base/alloc.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "launchers/variables.h"

int main(int argc, char **argv)
{
    struct local_node_setup setup = {.policy = {.message_allowance = CHEAP_MESSAGE_ALLOWANCE,
                                                .descriptor_divisor = OWN_DESCRIPTOR_DIVISOR,
                                                .reports_own_pss = true}};
    bool is_probe = argc == 4 && text_equal(argv[1], PROBE_WORD);

    if (!is_probe && (argc != 2 || procfs_number(argv[1]) < 0)) {
        say("the agent is started by 'memprofile run' or 'memprofile attach', and not by hand");
        return STATUS_BAD_INPUT;
    }
    /* Slurm sends the job's signals to every process of every step. */
    signals_ignore_all();
    /* A launcher waits until nobody holds a rank's pipes and sockets. */
    descriptors_close_from(LISTENER_FD + 1);
    descriptors_raise_limit();
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setenv("HWLOC_PLUGINS_PATH", "", 1);

    /* Standard input may be any kind of file, and epoll refuses some. */
    struct event_config *config = must(event_config_new());
    event_config_require_features(config, EV_FEATURE_FDS);
    struct event_base *base = must(event_base_new_with_config(config));
    event_config_free(config);
    return is_probe ? serve_probe(base, &setup, argv[2], argv[3])
                    : serve_step(base, &setup, (pid_t)min64(procfs_number(argv[1]), INT_MAX));
}
