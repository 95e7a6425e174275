/* The data is a list of moments, each with its "name", and "first" if the page opens at it. Its
 * "names" has [short name, description] for frames. "sites" has [of MPI, holders, name...],
 * outermost first, where a holder is [step, ranks]. Each of "views" has a "name", a "total" and
 * "bytes" for each site, which may leave a rest. The first view is of all ranks. */
#include "view/stacks/export.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/keyed_list.h"
#include "view/fields.h"
#include "view/stacks/labels.h"

enum {
    MOST_SITES = 1500,
    MOST_RANKS = 64,
    MOST_DEPTH = 64,
    NAME_BYTES = MIB,
    OTHER_MOMENT_DIVISOR = 8, /* of the sites and ranks, for a moment that is not the first */
    OTHER_NAME_BYTES = 32 * KIB
};

struct flame {
    struct emitter *out;
    const struct stacks *stacks;
    size_t site_count;       /* the largest so many are drawn */
    size_t *site_slots;      /* by the stacks' sites: the place in "sites" plus 1, or 0 */
    struct keyed_list names; /* by the address of what is named: the place in "names" plus 1 */
    bool has_names;          /* they are all written */
};

/* Until the names are written, write this one if it is new. After that, write its place. */
static void put_name(struct flame *flame, const void *key, const struct frame *frame)
{
    size_t *slot = keyed_item(&flame->names, (const void *)&key, sizeof key, sizeof *slot);

    if (flame->has_names) {
        put_fields(flame->out, INT(NULL, *slot - 1));
    } else if (!*slot) {
        *slot = flame->names.count;
        put_fields(flame->out,
                   ARRAY(NULL, TEXT(NULL, frame_short_name(frame).text),
                         TEXT(NULL, clipped(frame_description(frame, LONGEST_LABEL).text).text)));
    }
}

static void put_path(struct flame *flame, const struct site *site)
{
    static const struct frame left_out = {.function = "[more frames]"};

    if (site_root_name(site))
        put_name(flame, site_root_name(site), &(struct frame){.function = site_root_name(site)});
    for (size_t depth = site->frame_count; depth-- > 0;) {
        const struct frame *frame = site_frame(flame->stacks, site, depth);

        if (depth < MOST_DEPTH / 2 || depth + MOST_DEPTH / 2 >= site->frame_count)
            put_name(flame, frame, frame);
        else if (depth == MOST_DEPTH / 2)
            put_name(flame, &left_out, &left_out);
    }
    if (site->label)
        put_name(flame, site->label,
                 &(struct frame){.function = phrase_of("\"%.255s\"", site->label).text});
}

static void put_site(struct flame *flame, const struct job *job, const struct site *site)
{
    json_open_array(&flame->out->json, NULL);
    put_fields(flame->out, INT(NULL, site->of_mpi));
    FOR_ARRAY (flame->out, NULL, i, site->holder_count) {
        const struct rank_set *holder = &site->holders[i];

        if (holder->ranks && *holder->ranks)
            put_fields(flame->out,
                       ARRAY(NULL, TEXT(NULL, clipped(stacks_step_label(job, holder->step)).text),
                             TEXT(NULL, clipped(holder->ranks).text)));
    }
    put_path(flame, site);
    json_close_array(&flame->out->json);
}

static void put_view(struct flame *flame, const char *name, const struct rank_sites *rank,
                     bool is_first)
{
    const struct stacks *stacks = flame->stacks;
    int64_t *bytes = xcalloc(flame->site_count + 1, sizeof *bytes), total = 0;

    for (size_t i = 0; i < (rank ? rank->share_count : stacks->site_count); i++) {
        int64_t resident = max64(rank ? rank->shares[i].resident : stacks->sites[i].resident, 0);
        int64_t *sum = &bytes[flame->site_slots[rank ? (size_t)rank->shares[i].site : i]];

        *sum = sum_known(*sum, resident);
        total = sum_known(total, resident);
    }
    open_object(flame->out, NULL, TEXT("name", clipped(name).text), BOOL("first", is_first),
                INT("total", total));
    FOR_ARRAY (flame->out, "bytes", i, flame->site_count)
        put_fields(flame->out, INT(NULL, bytes[i + 1]));
    close_object(flame->out);
    free(bytes);
}

static void put_moment(struct emitter *out, const struct job *job, const struct stacks *stacks,
                       const struct site_list *first)
{
    bool is_first = stacks == first->stacks;
    size_t divisor = is_first ? 1 : OTHER_MOMENT_DIVISOR;
    long names_end = ftell(out->json.out) + (is_first ? NAME_BYTES : OTHER_NAME_BYTES);
    struct flame flame = {out, stacks, .site_slots = xcalloc(stacks->site_count, sizeof(size_t))};
    SCOPED(site_list) list;

    site_list_build(&list, stacks, NULL, BY_STACK);
    open_object(out, NULL,
                TEXT("name", clipped(stacks_moment_phrase(job->record, stacks).text).text),
                BOOL("first", is_first));
    FOR_ARRAY (out, "names", i, list.count) {
        if (i >= MOST_SITES / divisor || ftell(out->json.out) >= names_end)
            continue;
        flame.site_slots[list.sites[i].site - stacks->sites] = ++flame.site_count;
        put_path(&flame, list.sites[i].site);
    }
    flame.has_names = true;
    FOR_ARRAY (out, "sites", i, flame.site_count)
        put_site(&flame, job, list.sites[i].site);
    FOR_ARRAY (out, "views", i, 1 + stacks->singled_count) {
        const struct rank_sites *rank = i ? &stacks->singled[i - 1] : NULL;

        if (i <= MOST_RANKS / divisor || rank == first->rank)
            put_view(&flame,
                     rank ? stacks_rank_phrase(job, rank->step, rank->rank).text : "All ranks",
                     rank, rank == (is_first ? first->rank : NULL));
    }
    close_object(out);
    keyed_list_release(&flame.names);
    free(flame.site_slots);
}

char *flame_data(const struct job *job, const struct stacks *const *moments, size_t count,
                 const struct site_list *first)
{
    char *text = NULL;
    size_t length;
    struct emitter out = json_emitter(must(open_memstream(&text, &length)), 0);

    FOR_ARRAY (&out, NULL, i, count)
        put_moment(&out, job, moments[i], first);
    if (fclose(out.json.out) != 0)
        out_of_memory();
    return text;
}
