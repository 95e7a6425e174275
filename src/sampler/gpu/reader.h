/* The sampler's GPU figures, which it gets from a helper so that no driver can hold it up. */
#ifndef SAMPLER_GPU_READER_H
#define SAMPLER_GPU_READER_H

#include "launchers/variables.h"
#include "sampler/local_node.h"

#define GPU_SILENT "the GPU driver did not answer in time"

/* Hears of each answer, and of each failure as a use that has only a problem. A share without a
 * device is of a rank that ended while the drivers were asked. */
typedef void gpu_listener(void *context, const struct gpu_use *use);

/* NULL if there is no driver, GPUs are turned off, or memory ran out; the other functions take that
 * too. The helper's socket joins the epoll set `events`, with the reader as its pointer. With a
 * listener, the drivers are asked about once a second. */
struct gpu_reader *gpu_reader_create(struct local_node *local, int events, gpu_listener *listen,
                                     void *context);
void gpu_reader_destroy(struct gpu_reader *reader);

/* Take in answers, and start or ask the helper if that is due. It never waits. */
void gpu_reader_run(struct gpu_reader *reader, bool is_readable);
int64_t gpu_reader_due(const struct gpu_reader *reader);

/* Give a reading the figures of its ranks as they are now, or else the reason. It waits a second at
 * most, or three for a visitor's first, and not at all for a helper that is already late. They last
 * until the reader's next call. */
void gpu_reader_fill(struct gpu_reader *reader, struct reading *reading);

/* Let the listener have a last look at a rank that is about to exit, if that can be had at once. */
void gpu_reader_glance(struct gpu_reader *reader);

/* Its argument, to try NVML though there is no sign of a driver. */
#define GPU_REQUIRED_WORD "required"

enum {
    GPU_MAX_MESSAGE = 192 * 1024,
    GPU_TIMEOUT_MS = 10000 /* for a caller that blocks on the socket */
};

/* Start memprofile-gpu, the only process of ours that loads a vendor's library. Returns our end
 * of the socket, or -1.
 *
 * Its standard input is a packet socket, on which each ENTRY_GPU_QUESTION gets one
 * ENTRY_GPU_ANSWER. It ends when that socket is shut down, whatever the driver is doing, so it is
 * never signalled: a daemon that reaps all its children may have freed its pid. */
int gpu_process_start(struct procfs *fs, bool is_required, pid_t *pid, struct error *error);

#endif
