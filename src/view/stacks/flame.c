/* The data is a list of moments, each with its "name", and "first" if the page opens at it. Its
 * "names" has [short name, description] for frames. "sites" has [of MPI, holders, name...],
 * outermost first, where a holder is [step, ranks]. Each of "views" has a "name", a "total" and
 * "bytes" for each site, which may leave a rest. The first view is of all ranks. */
#include "view/stacks/export.h"

#include <stdlib.h>

#include "base/json_writer.h"
#include "view/plain.h"
#include "view/stacks/labels.h"

enum {
    MOST_SITES = 1500,
    MOST_RANKS = 64,
    MOST_DEPTH = 64,
    LONGEST_NAME = 200,
    NAME_BYTES = MIB,
    OTHER_MOMENT_DIVISOR = 8, /* of the sites and ranks, for a moment that is not the first */
    OTHER_NAME_BYTES = 32 * KIB
};

struct flame {
    struct json_writer *json;
    bool is_first;
    const struct site_list *list;
    size_t site_count;  /* the list's first so many are drawn */
    size_t *site_slots; /* by the stacks' sites: the place in "sites" plus 1, or 0 */
    size_t *name_slots; /* the same by their frames, then by kind, then by site, for "names" */
    size_t name_count;
};

static bool is_left_out(const struct site *site, size_t depth)
{
    return depth >= MOST_DEPTH / 2 && depth + MOST_DEPTH / 2 < site->frame_count;
}

static size_t label_slot(const struct stacks *stacks, size_t site)
{
    return stacks->frame_count + SITE_UNKNOWN + 2 + site;
}

static void put_clipped(struct json_writer *json, char *text)
{
    char *clipped = plain_clip(text, LONGEST_NAME);

    json_put_text(json, NULL, clipped);
    free(clipped);
    free(text);
}

static void put_name(struct flame *flame, size_t slot, const struct frame *frame)
{
    if (flame->name_slots[slot])
        return;
    flame->name_slots[slot] = ++flame->name_count;
    json_open_array(flame->json, NULL);
    put_clipped(flame->json, frame_short_name(frame));
    put_clipped(flame->json, frame_description(frame, LONGEST_NAME));
    json_close_array(flame->json);
}

/* The first name is for frames that are left out. */
static void put_names(struct flame *flame)
{
    const struct stacks *stacks = flame->list->stacks;
    size_t most = MOST_SITES / (flame->is_first ? 1 : OTHER_MOMENT_DIVISOR);
    long end = ftell(flame->json->out) + (flame->is_first ? NAME_BYTES : OTHER_NAME_BYTES);

    json_open_array(flame->json, "names");
    put_name(flame, stacks->frame_count + SITE_UNKNOWN + 1,
             &(struct frame){.function = "[more frames]"});
    while (flame->site_count < flame->list->count && flame->site_count < most &&
           ftell(flame->json->out) < end) {
        const struct site *site = flame->list->sites[flame->site_count++].site;

        flame->site_slots[site - stacks->sites] = flame->site_count;
        if (site_root_name(site))
            put_name(flame, stacks->frame_count + site->kind,
                     &(struct frame){.function = site_root_name(site)});
        for (size_t depth = 0; depth < site->frame_count; depth++)
            if (!is_left_out(site, depth))
                put_name(flame, (size_t)site->frames[depth].index, site_frame(stacks, site, depth));
        if (site->label)
            put_name(flame, label_slot(stacks, (size_t)(site - stacks->sites)),
                     &(struct frame){.function = phrase_of("\"%.255s\"", site->label).text});
    }
    json_close_array(flame->json);
}

static void put_slot(struct flame *flame, size_t slot)
{
    json_put_int(flame->json, NULL, (int64_t)flame->name_slots[slot] - 1);
}

static void put_site_holders(struct json_writer *json, const struct job *job,
                             const struct site *site)
{
    json_open_array(json, NULL);
    for (size_t i = 0; i < site->holder_count; i++) {
        const char *step = stacks_step_label(job, site->holders[i].step);

        if (!site->holders[i].ranks || !*site->holders[i].ranks)
            continue;
        json_open_array(json, NULL);
        put_clipped(json, xstrdup(step ? step : ""));
        put_clipped(json, xstrdup(site->holders[i].ranks));
        json_close_array(json);
    }
    json_close_array(json);
}

static void put_sites(struct flame *flame, const struct job *job)
{
    json_open_array(flame->json, "sites");
    for (size_t i = 0; i < flame->site_count; i++) {
        const struct site *site = flame->list->sites[i].site;

        json_open_array(flame->json, NULL);
        json_put_int(flame->json, NULL, site->of_mpi);
        put_site_holders(flame->json, job, site);
        if (site_root_name(site))
            put_slot(flame, flame->list->stacks->frame_count + site->kind);
        for (size_t depth = site->frame_count; depth-- > 0;)
            if (!is_left_out(site, depth))
                put_slot(flame, (size_t)site->frames[depth].index);
            else if (depth == MOST_DEPTH / 2)
                json_put_int(flame->json, NULL, 0);
        if (site->label)
            put_slot(flame,
                     label_slot(flame->list->stacks, (size_t)(site - flame->list->stacks->sites)));
        json_close_array(flame->json);
    }
    json_close_array(flame->json);
}

static void put_view(struct flame *flame, const char *name, const struct rank_sites *rank,
                     bool is_first)
{
    const struct stacks *stacks = flame->list->stacks;
    int64_t *bytes = xcalloc(flame->site_count + 1, sizeof *bytes), total = 0;

    for (size_t i = 0; i < (rank ? rank->share_count : stacks->site_count); i++) {
        int64_t resident = max64(rank ? rank->shares[i].resident : stacks->sites[i].resident, 0);
        int64_t *sum = &bytes[flame->site_slots[rank ? (size_t)rank->shares[i].site : i]];

        *sum = sum_known(*sum, resident);
        total = sum_known(total, resident);
    }
    json_open_object(flame->json, NULL);
    json_put_text(flame->json, "name", name);
    json_put_bool(flame->json, "first", is_first);
    json_put_int(flame->json, "total", total);
    json_open_array(flame->json, "bytes");
    for (size_t i = 1; i <= flame->site_count; i++)
        json_put_int(flame->json, NULL, bytes[i]);
    json_close_array(flame->json);
    json_close_object(flame->json);
    free(bytes);
}

static void put_views(struct flame *flame, const struct job *job, const struct rank_sites *first)
{
    const struct stacks *stacks = flame->list->stacks;

    json_open_array(flame->json, "views");
    put_view(flame, "All ranks", NULL, !first);
    for (size_t i = 0; i < stacks->singled_count; i++) {
        const struct rank_sites *rank = &stacks->singled[i];

        if (i >= MOST_RANKS / (flame->is_first ? 1 : OTHER_MOMENT_DIVISOR) && rank != first)
            continue;
        char *name = plain_clean(stacks_rank_phrase(job, rank->step, rank->rank).text);

        put_view(flame, name, rank, rank == first);
        free(name);
    }
    json_close_array(flame->json);
}

static void put_moment(struct json_writer *json, const struct job *job, const struct stacks *stacks,
                       const struct site_list *first)
{
    char *name = plain_clean(stacks_moment_phrase(job->record, stacks).text);
    struct site_list list;
    struct flame flame = {.json = json,
                          .is_first = stacks == first->stacks,
                          .list = &list,
                          .site_slots = xcalloc(stacks->site_count, sizeof(size_t)),
                          .name_slots =
                              xcalloc(label_slot(stacks, stacks->site_count), sizeof(size_t))};

    site_list_build(&list, stacks, NULL, BY_STACK);
    json_open_object(json, NULL);
    json_put_text(json, "name", name);
    json_put_bool(json, "first", flame.is_first);
    put_names(&flame);
    put_sites(&flame, job);
    put_views(&flame, job, flame.is_first ? first->rank : NULL);
    json_close_object(json);
    site_list_release(&list);
    free(flame.site_slots);
    free(flame.name_slots);
    free(name);
}

char *flame_data(const struct job *job, const struct stacks *const *moments, size_t count,
                 const struct site_list *first)
{
    char *text = NULL;
    size_t length;
    struct json_writer json = {.out = must(open_memstream(&text, &length))};

    json_open_array(&json, NULL);
    for (size_t i = 0; i < count; i++)
        put_moment(&json, job, moments[i], first);
    json_close_array(&json);
    if (fclose(json.out) != 0)
        out_of_memory();
    return text;
}
