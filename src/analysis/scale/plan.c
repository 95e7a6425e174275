#include "analysis/scale/plan.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/text.h"
#include "launchers/launcher.h"

/* A need falls if it drops by more than this share, and by more than a MiB. */
#define FALL_SHARE 0.02

/* A range is wide if its top is more than this many times its bottom. It is too wide to choose
 * nodes by at the second, and for a request in the shape of the runs at the third. */
#define WIDE_RANGE 1.5
#define WIDEST_RANGE 2.0
#define WIDEST_IN_SHAPE 3.0

/* Fuller nodes are worth up to this many times the nodes. */
#define FULLER_NODES 1.1

/* One run can settle a dispute between laws that is this share of its need. */
#define CLEAR_DISPUTE 0.05

#define LARGEST_REQUEST (1024.0 * TIB)

static struct shape shape_of(const struct layout *layout, double size)
{
    return (struct shape){(double)layout->ranks / (double)layout->ranks_per_node,
                          (double)layout->ranks, size};
}

static int64_t request_for(double bytes)
{
    return advice_request((int64_t)fmin(ceil(bytes), LARGEST_REQUEST));
}

/* The ranks are spread evenly over as few nodes as hold them. */
static struct layout lay_out(const struct plan *plan, int64_t ranks, int64_t per_node)
{
    const char *const *words = launcher_scheduler()->layout_words;
    int64_t nodes = divide_up(ranks, per_node);
    struct layout layout = {
        .nodes = nodes, .ranks = ranks, .ranks_per_node = divide_up(ranks, nodes)};

    layout.need = need_law_at(&plan->law, shape_of(&layout, plan->target.size));
    layout.request = request_for(layout.need.high);
    layout.flag = advice_flag(plan->law.largest->scheduler, layout.request);
    /* The number of ranks goes without saying if it fills every node. */
    int length =
        snprintf(layout.flags, sizeof layout.flags, "%s%" PRId64 " %s%" PRId64 " %s", words[0],
                 nodes, words[1], layout.ranks_per_node, advice_flag(NULL, layout.request).text);
    if (nodes * layout.ranks_per_node != ranks)
        snprintf(layout.flags + length, sizeof layout.flags - (size_t)length, " %s%" PRId64,
                 words[2], ranks);
    snprintf(layout.words, sizeof layout.words, "%" PRId64 " node%s with %s%" PRId64 " rank%s%s",
             nodes, nodes > 1 ? "s" : "", nodes * layout.ranks_per_node > ranks ? "up to " : "",
             layout.ranks_per_node, layout.ranks_per_node > 1 ? "s" : "",
             nodes > 1 ? " on each" : "");
    return layout;
}

static bool fits(const struct plan *plan, const struct layout *layout)
{
    return layout->request <= plan->node_memory;
}

/* From a layout that fits, go as near as fits to fewer nodes, or to more ranks on each, that do
 * not. `ranks` is 0 unless their number is set. */
static struct layout bisect(const struct plan *plan, struct layout best, int64_t bad_nodes,
                            int64_t bad_per_node, int64_t ranks)
{
    int64_t good_nodes = best.nodes, good_per_node = best.ranks_per_node;

    while (good_nodes - bad_nodes > 1 || bad_per_node - good_per_node > 1) {
        int64_t nodes = (good_nodes + bad_nodes) / 2, per_node = (good_per_node + bad_per_node) / 2;
        struct layout next = lay_out(plan, ranks ? ranks : nodes * per_node, per_node);

        if (fits(plan, &next)) {
            best = next;
            good_nodes = nodes;
            good_per_node = per_node;
        } else {
            bad_nodes = nodes;
            bad_per_node = per_node;
        }
    }
    return best;
}

/* The fewest nodes that fit with this many ranks on each, or else those that need least. More nodes
 * may need more, by their peers, so it climbs in small steps before it bisects. */
static struct layout fewest_nodes(const struct plan *plan, int64_t per_node)
{
    struct layout least = lay_out(plan, per_node, per_node);

    for (int64_t nodes = 1, too_few = 0; nodes <= MAX_NODES;
         too_few = nodes, nodes += 1 + nodes / 16) {
        struct layout next = lay_out(plan, nodes * per_node, per_node);

        if (fits(plan, &next))
            return bisect(plan, next, too_few, per_node, 0);
        least = next.need.expected < 0.99 * least.need.expected ? next : least;
    }
    return least;
}

static void add_other(struct plan *plan, struct layout layout)
{
    if (plan->other_count < OTHER_LAYOUTS && fits(plan, &layout) &&
        layout.need.high <= WIDEST_RANGE * layout.need.low)
        plan->others[plan->other_count++] = layout;
}

/* Try full nodes, half-full ones and so on. If none fits, the layout is the one that needs least.
 */
static void search(struct plan *plan, const struct question *question, int64_t full)
{
    struct layout options[32];
    size_t count = 0, best = 0;
    int64_t fewest = INT64_MAX;

    for (int64_t per_node = full; per_node >= max64(question->ranks_per_host, 1); per_node /= 2) {
        struct layout option = question->ranks ? lay_out(plan, question->ranks, per_node)
                                               : fewest_nodes(plan, per_node);

        if (per_node == full || option.need.expected < plan->layout.need.expected)
            plan->layout = option;
        if (fits(plan, &option)) {
            options[count++] = option;
            fewest = min64(fewest, option.nodes);
        }
    }
    if (count == 0)
        return;
    while (best + 1 < count && (double)options[best].nodes > FULLER_NODES * (double)fewest)
        best++;
    plan->layout = bisect(plan, options[best], options[best].nodes, full + 1, question->ranks);

    /* The fuller nodes, the next emptier ones, and twice as many nodes. */
    for (size_t i = 0; i < count && i <= best + 1; i++)
        if (options[i].ranks_per_node != plan->layout.ranks_per_node)
            add_other(plan, options[i]);
    if (!question->ranks)
        add_other(plan, lay_out(plan, 2 * plan->layout.ranks, plan->layout.ranks_per_node));
}

/* The largest run's command, with the new size wherever a word of it is the old one. */
char *plan_command(const struct plan *plan, struct shape shape)
{
    const struct observation *like = plan->law.largest;
    struct buffer text = {0};
    char old[24];
    const char *word = like->program ? like->program : "PROGRAM";
    bool has_size = shape.size == like->need_shape.size;

    snprintf(old, sizeof old, "%" PRId64, like->size);
    buffer_add_text(&text, "memprofile run --stacks");
    if (like->size > 0)
        buffer_printf(&text, " --size %.0f", shape.size);
    buffer_printf(&text, " -o run-%.0f-%.0fx%.0f.jsonl --", shape.size, shape.hosts,
                  ranks_per_host(shape));
    if (like->launcher || shape.ranks > 1)
        buffer_printf(&text, " %s -n %.0f",
                      like->launcher ? like->launcher : (const char *[]){COMMON_LAUNCHERS}[0],
                      shape.ranks);
    for (size_t length; (length = text_next_word(&word)) > 0; word += length) {
        bool is_size = text_has_word(old, word, length);

        has_size |= is_size;
        if (is_size)
            buffer_printf(&text, " %.0f", shape.size);
        else
            buffer_printf(&text, " %.*s", (int)length, word);
    }
    if (!has_size)
        buffer_add_text(&text, " # with the input of that size");
    if (shape.hosts > 1)
        buffer_printf(&text, "%s on %.0f hosts", has_size ? " #" : ",", shape.hosts);
    return must(text.failed ? NULL : text.data);
}

static void add_next_run(struct plan *plan, struct shape shape)
{
    shape.hosts = ceil(shape.hosts);
    plan->next_runs[plan->next_run_count++] = shape;
}

/* Multiply the largest run by `step` until the laws that fit disagree clearly. Returns false if
 * they do not before the target. */
static bool want_deciding_run(struct plan *plan, struct shape step)
{
    struct shape shape = plan->law.largest->need_shape, target = plan->target;
    double dispute = need_law_dispute(&plan->law, shape) + CLEAR_DISPUTE;

    while ((step.hosts == 1 || shape.hosts < target.hosts) &&
           (step.ranks == 1 || shape.ranks < target.ranks) &&
           (step.size == 1 || shape.size < target.size)) {
        shape = (struct shape){shape.hosts * step.hosts, shape.ranks * step.ranks,
                               shape.size * step.size};
        if (step.ranks > 1)
            shape.hosts = fmax(shape.hosts, shape.ranks / ranks_per_host(target));
        if (shape.hosts <= shape.ranks && need_law_dispute(&plan->law, shape) > dispute) {
            add_next_run(plan, shape);
            return true;
        }
    }
    return false;
}

/* A larger problem of this size, or else a larger job. */
static void want_larger_run(struct plan *plan, double size)
{
    struct shape base = plan->law.largest->need_shape;

    add_next_run(plan, plan->target.size > base.size
                           ? (struct shape){base.hosts, base.ranks, size}
                           : (struct shape){2 * base.hosts, 2 * base.ranks, base.size});
}

static void want_other_ranks(struct plan *plan)
{
    struct shape base = plan->law.largest->need_shape;
    double size = plan->law.coverage.least.size, fewer = base.ranks > 1 ? floor(base.ranks / 2) : 2;

    add_next_run(plan, (struct shape){fmin(base.hosts, fewer), fewer, size});
    add_next_run(plan, (struct shape){base.hosts > 1 ? 2 * base.hosts : 1,
                                      base.ranks > 1 ? 2 * base.ranks : 4, size});
}

/* The runs that would bring the top of the range within `widest` times its bottom. */
static void want_narrower_range(struct plan *plan, double widest)
{
    double base = plan->law.largest->need_shape.size, size = 2 * base;
    double excess = plan->layout.need.high / plan->layout.need.low / widest;

    if (need_law_dispute(&plan->law, plan->target) < (WIDE_RANGE - 1) / 2) {
        /* The laws agree, so it is the distance. Each doubling narrows the range at both ends. */
        size = fmin(size * exp2(ceil(log(fmax(excess, 1)) / (2 * WIDENING))),
                    fmax(size, floor(sqrt(base * plan->target.size))));
    } else {
        want_deciding_run(plan, (struct shape){.hosts = 1, .ranks = 1, .size = 2});
        if (!want_deciding_run(plan, (struct shape){.hosts = 2, .ranks = 1, .size = 1}))
            want_deciding_run(plan, (struct shape){.hosts = 1, .ranks = 2, .size = 1});
    }
    if (plan->next_run_count == 0)
        want_larger_run(plan, size);
}

/* Whether one law holds for the runs, and reaches the size. */
static int check_runs(struct plan *plan, const struct observation *runs, size_t count)
{
    const struct need_law *law = &plan->law;
    const struct observation *largest = law->largest, *end = runs + count;
    struct shape base = largest->need_shape;

    if (law->coverage.sizes == 1 && plan->target.size != base.size) {
        add_next_run(
            plan, (struct shape){base.hosts, base.ranks, base.size > 1 ? floor(base.size / 2) : 4});
        add_next_run(plan, (struct shape){base.hosts, base.ranks, 2 * base.size});
        if (!law->coverage.ranks_vary && plan->target.ranks != base.ranks)
            want_other_ranks(plan);
        return refuse(plan, "too_few_sizes",
                      "one size cannot tell the fixed part from what grows.");
    }
    for (const struct observation *run = runs; run < end; run++) {
        if (!run->left_out && run->is_moment != largest->is_moment)
            return refuse(plan, "mixed_readings",
                          "of %s and %s, one has a peak and the other a single moment. Watch every "
                          "run to its end.",
                          run->file, largest->file);
        if (!run->left_out && run->shape.ranks == base.ranks &&
            run->shape.hosts == largest->shape.hosts &&
            (double)(run->need - largest->need) > fmax(MIB, FALL_SHARE * (double)run->need))
            return refuse(
                plan, "falling",
                "the need falls from %s in %s to %s in %s. Check that each record has the "
                "right size, and that the runs did the same work.",
                format_size(run->need).text, run->file, format_size(largest->need).text,
                largest->file);
    }
    if (!law->holds) {
        want_larger_run(plan, 2 * base.size);
        return refuse(plan, "no_law",
                      "the need follows no law of the size and the ranks. It may grow in steps, or "
                      "faster than the fourth power, or vary from run to run.");
    }
    for (const struct observation *run = runs; run < end; run++)
        if (run->left_out && run->shape.ranks > 0 &&
            (double)run->need > need_law_at(law, run->need_shape).high)
            return refuse(plan, "contradicted",
                          "%s had already used %s, which is more than the other runs predict. Run "
                          "it again to its end.",
                          run->file, format_size(run->need).text);
    return 0;
}

/* Whether the layout can be trusted, and fits if nodes were searched for. */
static int check_layout(struct plan *plan, const struct question *question, bool searched)
{
    const struct coverage *runs = &plan->law.coverage;
    const struct layout *layout = &plan->layout;
    struct need_range need = layout->need;
    bool is_over = !fits(plan, layout) && plan->node_memory > 0, lacks_room = searched && is_over;
    bool is_in_shape = !searched && !question->ranks && !question->ranks_per_host;
    /* Below the smallest run, the top is that run's need, whatever the bottom. */
    double width = plan->target.size < runs->least.size ? 1 : need.high / need.low;

    if (!runs->ranks_vary &&
        (plan->target.ranks != runs->most.ranks || (lacks_room && !question->ranks))) {
        want_other_ranks(plan);
        return refuse(
            plan, "too_few_shapes",
            "every run has %.0f rank%s, so they cannot tell what more ranks would divide.",
            runs->most.ranks, runs->most.ranks > 1 ? "s" : "");
    }
    plan->fits_nowhere = lacks_room && request_for(need.low) > plan->node_memory;
    if (plan->fits_nowhere)
        return refuse(
            plan, "nothing_fits",
            "it fits on no number of nodes of %s%s. Even %s would take %s per node.%s",
            format_size(plan->node_memory).text,
            question->ranks ? ", with that number of ranks" : "", layout->words, layout->flag.text,
            plan->law.sites.count ? ""
                                  : " Runs with --stacks would show which lines are the reason.");
    if (!lacks_room && need.high > LARGEST_REQUEST &&
        need.expected > LARGEST_REQUEST / WIDEST_IN_SHAPE)
        return refuse(
            plan, "too_large",
            "the need may pass 1 PiB on one node. Give --node-memory to spread it over more.");
    if (lacks_room || !(width <= (is_in_shape ? WIDEST_IN_SHAPE : WIDEST_RANGE))) {
        want_narrower_range(plan, WIDEST_RANGE);
        return refuse(plan, "uncertain",
                      "the runs cannot tell. On %s, a node may need anything from %s to %s.",
                      layout->words, format_cost(need.low).text, format_cost(need.high).text);
    }
    plan->exceeds_hosts = is_over;
    plan->extrapolates = plan->target.size > runs->most.size ||
                         plan->target.size < runs->least.size ||
                         plan->target.ranks > runs->most.ranks;
    plan->is_wide = width > WIDE_RANGE;
    if (plan->is_wide)
        want_narrower_range(plan, WIDE_RANGE);
    return 0;
}

static int choose_layout(struct plan *plan, const struct observation *runs, size_t count,
                         const struct question *question)
{
    const struct observation *largest = plan->law.largest;

    if (!largest)
        return refuse(plan, "too_few_sizes",
                      "no run can be fitted. Each needs its size, and its end.");
    int64_t full = question->ranks_per_host ? question->ranks_per_host
                   : question->cores        ? question->cores
                                            : llround(ranks_per_host(largest->need_shape));
    int64_t ranks = question->ranks            ? question->ranks
                    : question->ranks_per_host ? full * (int64_t)largest->shape.hosts
                                               : (int64_t)largest->shape.ranks;

    plan->target = (struct shape){1, (double)ranks,
                                  question->size ? (double)question->size : largest->shape.size};
    plan->node_memory = question->node_memory;
    for (size_t i = 0; i < count && !question->node_memory; i++)
        plan->node_memory = max64(plan->node_memory, runs[i].host_memory);
    bool searches = question->node_memory || (question->cores && plan->node_memory);

    if (check_runs(plan, runs, count) < 0)
        return -1;
    if (searches)
        search(plan, question, min64(full, question->ranks ? question->ranks : full));
    else
        plan->layout = lay_out(plan, ranks, full);
    plan->target = shape_of(&plan->layout, plan->target.size);
    return check_layout(plan, question, searches);
}

void plan_make(struct plan *plan, const struct observation *runs, size_t count,
               const struct question *question)
{
    need_law_fit(&plan->law, runs, count);
    plan->status = "ok";
    plan->stands = choose_layout(plan, runs, count, question) == 0;
    plan->other_count = plan->stands ? plan->other_count : 0;
    plan->size = question->size || !plan->law.largest ? question->size : plan->law.largest->size;
    if (!plan->law.largest)
        return;
    /* Where the law does not reach, the sites are given as they were measured. */
    plan->sites_at =
        plan->stands || plan->fits_nowhere ? plan->target : plan->law.largest->need_shape;
    need_law_place_sites(&plan->law, plan->sites_at);
}
