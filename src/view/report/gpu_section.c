/* The part of a report on GPU memory: its facts, and a table of devices. */
#include <stdlib.h>

#include "base/text.h"
#include "view/report/sections.h"

enum {
    BRIEF_DEVICES = 8,
    BRIEF_ID = 15,
    BRIEF_MODEL = 21
};

static void add_total(struct report *report, const struct figures *figures,
                      const struct gpu_figures *gpu)
{
    const char *label = figures->snapshot ? "GPU total" : "GPU peak";
    struct phrase size = amount_phrase(gpu->total);

    if (gpu->total.bytes <= 0) {
        document_fact(report->document, label, "%s",
                      gpu->total.bytes < 0 ? "unknown" : "no rank was seen to use a GPU");
        return;
    }
    struct phrase detail = figures->snapshot || gpu->time_ms == UNKNOWN
                               ? phrase_of("in %zu rank%s", gpu->users, plural(gpu->users))
                               : phrase_of("at %s", format_duration(gpu->time_ms).text);

    document_fact(report->document, label, "%s %s, which PSS leaves out", size.text, detail.text);
    add_headline(report, figures, size.text, detail.text);
    if (gpu->curve.count > 0 && job_has_curves(report->job))
        document_timeline(report->document, "GPU timeline", &gpu->curve, report->job->duration_ms,
                          report->for_page ? gpu_chart(report->job, gpu) : NULL)
            ->detail |= report->job->too_short;
}

static void add_largest(struct report *report, const struct figures *figures,
                        const struct gpu_figures *gpu)
{
    const struct rank_amount *rank = &gpu->largest;

    if (rank->node && figures->ranks.count > 1)
        document_fact(report->document, "GPU largest", "%s, %s%s%s",
                      amount_phrase(gpu_of_rank(figures, rank)).text, rank_name(figures, rank).text,
                      gpu->mean.partial ? ", among those measured" : "; the mean is ",
                      gpu->mean.partial ? "" : format_size(gpu->mean.bytes).text);
}

/* NVIDIA's ids say what they are, and their start is enough to find one in nvidia-smi's list. */
static struct phrase name_device(const struct device_figures *device)
{
    bool is_uuid = text_starts_with(device->id, "GPU-") || text_starts_with(device->id, "MIG-");

    if (is_uuid && strlen(device->id) > BRIEF_ID)
        return phrase_of("%.*s... of %s", BRIEF_ID - 3, device->id, device->host);
    return phrase_of("%s%.100s of %s", is_uuid ? "" : "GPU ", device->id, device->host);
}

static void add_room(struct report *report, const struct gpu_figures *gpu)
{
    const struct device_figures *fullest = gpu->fullest, *crowded = gpu->crowded;
    size_t others = gpu->crowded_hosts - 1;

    if (fullest)
        document_fact(report->document, "GPU headroom", "%s%s of %s on %s",
                      fullest->job.partial && gpu->curve.count ? "at most " : "",
                      format_size(fullest->free).text, format_size(fullest->memory).text,
                      name_device(fullest).text);
    if (crowded)
        document_warning(report->document, "GPU crowded",
                         "%zu ranks share %s, while %zu other%s empty", crowded->ranks,
                         name_device(crowded).text, crowded->empty_beside,
                         crowded->empty_beside == 1 ? " is" : "s are");
    if (crowded && others)
        document_append(report->document, "; likewise on %zu more host%s", others, plural(others));
    if (gpu->strayed)
        document_warning(report->document, "GPU contexts",
                         "every rank has one on %s, which costs %s for the %zu that mainly use%s "
                         "another; choose a rank's GPU before its first GPU call",
                         name_device(gpu->strayed).text,
                         format_size(gpu->strayed->stray_bytes).text, gpu->strayed->strays,
                         gpu->strayed->strays == 1 ? "s" : "");
}

static void add_devices(struct report *report, const struct figures *figures,
                        const struct gpu_figures *gpu)
{
    bool *brief = notable_devices(gpu, report->in_full ? SIZE_MAX : BRIEF_DEVICES);
    bool *on_page = notable_devices(gpu, PAGE_ROWS);

    document_gap(report->document);
    struct grid *grid =
        document_table(report->document, "Host", "GPU", "Model", ">Ranks",
                       figures->snapshot ? ">Job" : ">Job's peak",
                       figures->snapshot ? ">Free" : ">Least free", "+>Used by all", "+>Memory");
    for (size_t i = 0; i < gpu->device_count; i++) {
        const struct device_figures *device = &gpu->devices[i];

        if (!offer_row(report, brief[i], on_page[i]))
            continue;
        grid_text(grid, device->host);
        grid_clipped(grid, device->id, report->in_full ? SIZE_MAX : BRIEF_ID, "");
        grid_clipped(grid, device->name ? device->name : "-",
                     report->in_full ? SIZE_MAX : BRIEF_MODEL, "");
        grid_count(grid, device->job.bytes < 0 ? UNKNOWN : (int64_t)device->ranks)->tone =
            device->empty_beside ? TONE_WARNING : TONE_PLAIN;
        grid_bound(grid, device->job.bytes, device->job.partial);
        grid_size(grid, device->free);
        grid_size(grid, device->used);
        grid_size(grid, device->memory);
    }
    note_left_out(report, "the fullest", "GPUs", "--hosts");
    free(brief);
    free(on_page);
}

void add_gpus(struct report *report, const struct figures *figures)
{
    SCOPED(gpu_figures) gpu = gpu_figures_of(figures);

    if (!gpu.exists)
        return;
    document_gap(report->document);
    if (gpu_may_be_used(&gpu))
        document_heading(report->document, "GPU memory")->detail = true;
    add_total(report, figures, &gpu);
    add_largest(report, figures, &gpu);
    add_room(report, &gpu);
    add_gpu_problems(report, figures, &gpu);
    report->document->extra = EXTRA_DEVICES;
    if (gpu_may_be_used(&gpu) || report->in_full)
        add_devices(report, figures, &gpu);
    report->document->extra = EXTRA_NONE;
    document_gap(report->document);
}
