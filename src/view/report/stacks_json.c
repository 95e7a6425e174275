/* The sites of a moment, in JSON. */
#include <math.h>

#include "analysis/stacks/moment.h"
#include "base/text.h"
#include "view/report/shared_fields.h"

void put_site(struct emitter *out, const struct site_list *list, const struct site_figures *row)
{
    const struct site *site = row->site;
    bool is_sum = list->by != BY_STACK;

    put_fields(out, TEXT("kind", site_kind_name(site->kind)),
               TEXT("owner", site_owner_name(list->stacks, site)), TEXT("label", site->label),
               WHEN(is_sum, INT("stack_count", (int64_t)row->stack_count)));
    FOR_ARRAY (out, "frames", depth, is_sum ? site->frame_count > 0 : site->frame_count) {
        const struct frame *frame = is_sum ? &row->own : site_frame(list->stacks, site, depth);

        put_object(out, NULL, TEXT("function", frame->function),
                   TEXT("file", frame->file ? text_basename(frame->file) : NULL),
                   KNOWN("line", frame->line > 0 ? frame->line : UNKNOWN),
                   TEXT("module", frame->module ? text_basename(frame->module) : NULL),
                   KNOWN("offset", frame->offset), TEXT("file_path", frame->file),
                   TEXT("module_path", frame->module),
                   WHEN(frame->build_id, TEXT("build_id", frame->build_id)));
    }
}

/* Of several steps, that of the largest rank. */
static const char *main_ranks(const struct site *site)
{
    for (size_t i = 0; i < site->holder_count; i++)
        if (text_equal(site->holders[i].step, site->largest_step))
            return site->holders[i].ranks;
    return site->holder_count > 0 ? site->holders[0].ranks : NULL;
}

void put_holders(struct emitter *out, const struct job *job, const struct site *site)
{
    put_fields(out, TEXT("ranks", main_ranks(site)));
    FOR_ARRAY (out, "steps", i, site->holder_count)
        put_object(out, NULL, STEP_FIELDS(job, site->holders[i].step),
                   TEXT("ranks", site->holders[i].ranks));
}

static void put_site_figures(struct emitter *out, const struct job *job,
                             const struct site_list *list, const struct site_figures *figures)
{
    const struct site *site = figures->site;

    open_object(out, NULL, INT("resident_bytes", figures->resident),
                KNOWN("requested_bytes", figures->requested), KNOWN("error_bytes", figures->error),
                KNOWN("growth_bytes_per_s",
                      isnan(figures->growth) ? UNKNOWN : (int64_t)fmin(figures->growth, 0x1p62)));
    put_holders(out, job, site);
    put_fields(out, OBJECT_IF(site->largest_rank >= 0, "largest_rank",
                              INT("rank", site->largest_rank), STEP_FIELDS(job, site->largest_step),
                              KNOWN("resident_bytes", site->largest_resident)));
    put_site(out, list, figures);
    close_object(out);
}

static void put_moment(struct emitter *out, const char *key, const struct job *job,
                       const struct stacks *stacks, const struct rank_sites *rank,
                       enum site_grouping by)
{
    if (!stacks) {
        put_fields(out, NOTHING(key));
        return;
    }
    SCOPED(site_list) list, devices;
    const struct snapshot *snapshot = stacks_snapshot(job->record, stacks);
    const char *mark = snapshot ? snapshot->round.mark : NULL;
    enum stacks_moment moment = stacks->moment == MOMENT_ROUND ? MOMENT_PASSING : stacks->moment;

    site_list_build(&list, stacks, rank, by);
    if (!stacks->of_daemons)
        sites_add_growth(&list, job->record);
    open_object(
        out, key, SECONDS("time_s", stacks->time_ms),
        TEXT("moment", mark       ? "mark"
                       : snapshot ? "timer"
                                  : stacks_moment_name(moment)),
        TEXT("mark", mark), KNOWN("occurrence", mark ? snapshot->round.occurrence : UNKNOWN),
        WHEN(rank, KNOWN("rank", rank->rank), STEP_FIELDS(job, rank->step)),
        KNOWN("pss_bytes", list.count ? list.total : UNKNOWN),
        KNOWN("application_bytes", list.count ? site_list_application(&list) : UNKNOWN),
        KNOWN("mpi_bytes", list.count ? list.of_mpi : UNKNOWN),
        KNOWN("memprofile_bytes", list.count ? list.of_profiler : UNKNOWN),
        KNOWN("named_bytes", list.count ? list.named : UNKNOWN),
        KNOWN("rank_count", stacks->rank_count), KNOWN("ranks_unsampled", stacks->unsampled_count),
        TEXT("problem", stacks->problem));
    FOR_ARRAY (out, "sites", i, list.count)
        put_site_figures(out, job, &list, &list.sites[i]);
    site_list_build(&devices, stacks, rank, BY_DEVICE_LINE);
    FOR_ARRAY (out, "device_sites", i, devices.count) {
        const struct site_figures *row = &devices.sites[i];

        open_object(out, NULL, INT("requested_bytes", row->resident),
                    KNOWN("error_bytes", row->error), TEXT("ranks", main_ranks(row->site)));
        put_site(out, &devices, row);
        close_object(out);
    }
    close_object(out);
}

void put_stacks(struct emitter *out, const struct job *job, const struct stacks *stacks,
                const struct rank_sites *rank, enum site_grouping by)
{
    const struct sampling *sampling = &job->record->run.sampling;

    if (stacks || sampling->stacks)
        put_moment(out, "stacks", job, stacks, rank, by);
    if (sampling->daemon_stacks)
        put_moment(out, "daemon_stacks", job, stacks_of_daemons(job->record, stacks), NULL, by);
}
