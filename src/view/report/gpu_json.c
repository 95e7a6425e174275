#include "view/report/gpu_json.h"

#include "analysis/gpu_figures.h"

void gpu_json_put_rank(struct json_writer *json, const struct figures *figures,
                       const struct rank_amount *rank)
{
    const struct gpu_history *history = rank->history ? rank->history->extras->gpu : NULL;

    json_put_known(json, "gpu_bytes", gpu_of_rank(figures, rank).bytes);
    if (!history)
        return;
    json_put_bool(json, "gpu_is_lower_bound", history->peak.partial);
    json_put_seconds(json, "gpu_time_s", history->peak_ms);
    json_put_real(json, "gpu_growth_bytes_per_s", history->growth);
}

void gpu_json_put_node(struct json_writer *json, const struct node_figures *node)
{
    const struct gpu_use *use = gpu_use_of_node(node);

    json_open_array(json, "gpus");
    for (size_t i = 0; i < use->device_count; i++) {
        const struct gpu_device *device = &use->devices[i];

        json_open_object(json, NULL);
        json_put_text(json, "id", device->id);
        json_put_text(json, "name", device->name);
        json_put_known(json, "memory_bytes", device->memory);
        json_put_known(json, "job_bytes", device->job);
        json_put_known(json, "used_bytes", device->used);
        json_put_text(json, "problem", device->problem);
        json_close_object(json);
    }
    json_close_array(json);
    if (gpu_problem_of_node(node))
        json_put_text(json, "gpu_problem", gpu_problem_of_node(node));
}

static void put_device(struct json_writer *json, const struct device_figures *device)
{
    json_open_object(json, NULL);
    json_put_text(json, "host", device->host);
    json_put_text(json, "id", device->id);
    json_put_text(json, "name", device->name);
    json_put_known(json, "memory_bytes", device->memory);
    json_put_known(json, "job_bytes", device->job.bytes);
    json_put_bool(json, "is_lower_bound", device->job.partial);
    json_put_known(json, "used_bytes", device->used);
    json_put_known(json, "free_bytes", device->free);
    json_put_known(json, "rank_count", device->job.bytes < 0 ? UNKNOWN : (int64_t)device->ranks);
    json_put_bool(json, "crowded", device->empty_beside > 0);
    json_put_int(json, "stray_context_bytes", device->stray_bytes);
    json_close_object(json);
}

void gpu_json_put(struct json_writer *json, const struct figures *figures)
{
    struct gpu_figures gpu = gpu_figures_of(figures);

    if (gpu.exists) {
        json_open_object(json, "gpu");
        json_put_known(json, "job_bytes", gpu.total.bytes);
        json_put_bool(json, "is_lower_bound", gpu.total.partial);
        json_put_seconds(json, "time_s", gpu.time_ms);
        json_put_known(json, "rank_max_bytes", gpu.max.bytes);
        json_put_known(json, "rank_mean_bytes", gpu.mean.partial ? UNKNOWN : gpu.mean.bytes);
        json_open_array(json, "devices");
        for (size_t i = 0; i < gpu.device_count; i++)
            put_device(json, &gpu.devices[i]);
        json_close_array(json);
        json_close_object(json);
    }
    gpu_figures_release(&gpu);
}
