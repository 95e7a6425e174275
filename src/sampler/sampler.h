/* A node's sampler, as a transport sees it. It knows nothing of PMIx or sockets: the transport
 * names the ranks, passes on the collector's orders, and carries the messages.
 *
 * All calls come from one thread, which may be kept busy for as long as a reading takes. */
#ifndef SAMPLER_SAMPLER_H
#define SAMPLER_SAMPLER_H

#include "rank/rank_protocol.h"
#include "sampler/local_node.h"

struct sampler;

/* NULL if memory or descriptors ran out. Nothing is sent yet. */
struct sampler *sampler_create(const struct local_node_setup *setup);
void sampler_destroy(struct sampler *sampler);

/* The sampler's ranks and /proc, for the transport to look at. */
struct local_node *sampler_node(struct sampler *sampler);

/* Tell the collector of a step. */
void sampler_announce(struct sampler *sampler, const struct step *step);

/* Enter a rank, with pid 0 if it has not started. Entering it again is harmless. */
void sampler_add_rank(struct sampler *sampler, const char *step, int32_t number, pid_t pid);

/* ORDER_STOP ends the ranks, as sampler/termination.h says. */
void sampler_obey(struct sampler *sampler, const struct order *order);

/* A rank is about to exit, so it is sampled once more. When it is the last, everything is sent. */
void sampler_rank_finishing(struct sampler *sampler, const char *step, int32_t number);

/* Tell the collector that all the ranks have finished, so that it will not miss them. */
void sampler_report_finished(struct sampler *sampler);

/* The answerer owns `socket`: closing it lets the caller go on. */
typedef void request_handler(void *context, const struct rank_request *request, pid_t caller,
                             int socket);

/* Take over a listening socket. REQUEST_JOIN and REQUEST_LAUNCHER go to `answer`, which may be
 * NULL, with the setup's context. A rank that sends REQUEST_FINISHED waits until it is released. */
void sampler_serve_ranks(struct sampler *sampler, int listener, request_handler *answer);
void sampler_release_callers(struct sampler *sampler);

/* Sample now and send everything, as the node is going down. */
void sampler_flush(struct sampler *sampler);

/* Do what is due, and return when to call again; call sooner if sampler_fd becomes readable. */
int64_t sampler_run(struct sampler *sampler);
int sampler_fd(const struct sampler *sampler);

/* The same time, which other calls since then may have brought forward. */
int64_t sampler_due(const struct sampler *sampler);

#endif
