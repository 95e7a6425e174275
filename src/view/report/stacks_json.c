#include "view/report/stacks_json.h"

#include <math.h>

#include "analysis/stacks/moment.h"
#include "analysis/stacks/site_growth.h"
#include "base/text.h"
#include "view/report/watch_json.h"

void stacks_json_put_site(struct json_writer *json, const struct stacks *stacks,
                          const struct site *site)
{
    json_put_text(json, "kind", site_kind_name(site->kind));
    json_put_text(json, "owner", site_owner_name(site));
    json_open_array(json, "frames");
    for (size_t depth = 0; depth < site->frame_count; depth++) {
        const struct frame *frame = site_frame(stacks, site, depth);

        json_open_object(json, NULL);
        json_put_text(json, "function", frame->function);
        json_put_text(json, "file", frame->file ? text_basename(frame->file) : NULL);
        json_put_known(json, "line", frame->line > 0 ? frame->line : UNKNOWN);
        json_put_text(json, "module", frame->module ? text_basename(frame->module) : NULL);
        json_put_known(json, "offset", frame->offset);
        json_put_text(json, "file_path", frame->file);
        json_put_text(json, "module_path", frame->module);
        if (frame->build_id)
            json_put_text(json, "build_id", frame->build_id);
        json_close_object(json);
    }
    json_close_array(json);
}

/* Of several steps, that of the largest rank. */
static const char *main_ranks(const struct site *site)
{
    for (size_t i = 0; i < site->holder_count; i++)
        if (text_equal(site->holders[i].step, site->largest_step))
            return site->holders[i].ranks;
    return site->holder_count > 0 ? site->holders[0].ranks : NULL;
}

static void put_holders(struct json_writer *json, const struct job *job, const struct site *site)
{
    json_put_text(json, "ranks", main_ranks(site));
    json_open_array(json, "steps");
    for (size_t i = 0; i < site->holder_count; i++) {
        json_open_object(json, NULL);
        watch_json_put_step(json, job, site->holders[i].step);
        json_put_text(json, "ranks", site->holders[i].ranks);
        json_close_object(json);
    }
    json_close_array(json);
    if (site->largest_rank < 0) {
        json_put_null(json, "largest_rank");
        return;
    }
    json_open_object(json, "largest_rank");
    json_put_int(json, "rank", site->largest_rank);
    watch_json_put_step(json, job, site->largest_step);
    json_put_known(json, "resident_bytes", site->largest_resident);
    json_close_object(json);
}

static void put_moment(struct json_writer *json, const struct job *job, const struct stacks *stacks)
{
    const struct snapshot *snapshot = stacks_snapshot(job->record, stacks);
    const char *mark = snapshot ? snapshot->round.mark : NULL;
    enum stacks_moment moment = stacks->moment == MOMENT_ROUND ? MOMENT_PASSING : stacks->moment;

    json_put_seconds(json, "time_s", stacks->time_ms);
    json_put_text(json, "moment", mark ? "mark" : snapshot ? "timer" : stacks_moment_name(moment));
    json_put_text(json, "mark", mark);
    json_put_known(json, "occurrence", mark ? snapshot->round.occurrence : UNKNOWN);
}

void stacks_json_put(struct json_writer *json, const struct job *job, const struct stacks *stacks,
                     const struct rank_sites *rank)
{
    struct site_list list;

    if (!stacks) {
        if (job->record->run.sampling.stacks)
            json_put_null(json, "stacks");
        return;
    }
    site_list_build(&list, stacks, rank);
    sites_add_growth(&list, job->record);
    json_open_object(json, "stacks");
    put_moment(json, job, stacks);
    if (rank) {
        json_put_known(json, "rank", rank->rank);
        watch_json_put_step(json, job, rank->step);
    }
    json_put_known(json, "pss_bytes", list.count ? list.total : UNKNOWN);
    json_put_known(json, "application_bytes", list.count ? list.total - list.of_mpi : UNKNOWN);
    json_put_known(json, "mpi_bytes", list.count ? list.of_mpi : UNKNOWN);
    json_put_known(json, "named_bytes", list.count ? list.named : UNKNOWN);
    json_put_known(json, "rank_count", stacks->rank_count);
    json_put_known(json, "ranks_unsampled", stacks->unsampled_count);
    json_put_text(json, "problem", stacks->problem);
    json_open_array(json, "sites");
    for (size_t i = 0; i < list.count; i++) {
        const struct site_figures *site = &list.sites[i];

        json_open_object(json, NULL);
        json_put_int(json, "resident_bytes", site->resident);
        json_put_known(json, "requested_bytes", site->requested);
        json_put_known(json, "error_bytes", site->error);
        json_put_known(json, "growth_bytes_per_s",
                       isnan(site->growth) ? UNKNOWN : (int64_t)fmin(site->growth, 0x1p62));
        put_holders(json, job, site->site);
        stacks_json_put_site(json, stacks, site->site);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
    site_list_release(&list);
}
