/* GPU memory, in the JSON view. */
#ifndef VIEW_REPORT_GPU_JSON_H
#define VIEW_REPORT_GPU_JSON_H

#include "analysis/figures.h"
#include "base/json_writer.h"

/* `gpu_bytes` of a rank, and `gpus` of a node. The fields beside them are absent without a GPU. */
void gpu_json_put_rank(struct json_writer *json, const struct figures *figures,
                       const struct rank_amount *rank);
void gpu_json_put_node(struct json_writer *json, const struct node_figures *node);

/* `gpu` of a snapshot or the peak: the total, and every device. It is absent without a GPU. */
void gpu_json_put(struct json_writer *json, const struct figures *figures);

#endif
