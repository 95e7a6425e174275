#include "analysis/scale/plan.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
    return layout;
}

static bool fits(const struct plan *plan, const struct layout *layout)
{
    return layout->request <= plan->node_memory;
}

/* The fewest nodes that fit with this many ranks on each, or else those that need least. More nodes
 * may need more, by their peers, so it climbs in small steps before it bisects. */
static struct layout fewest_nodes(const struct plan *plan, int64_t per_node)
{
    struct layout least = lay_out(plan, per_node, per_node);
    int64_t too_few = 0;

    for (int64_t nodes = 1; !fits(plan, &least); nodes += 1 + nodes / 16) {
        if (nodes > MAX_NODES)
            return least;
        struct layout next = lay_out(plan, nodes * per_node, per_node);

        if (fits(plan, &next) || next.need.expected < 0.99 * least.need.expected)
            least = next;
        too_few = fits(plan, &next) ? too_few : nodes;
    }
    while (least.nodes - too_few > 1) {
        struct layout next = lay_out(plan, (least.nodes + too_few) / 2 * per_node, per_node);

        if (fits(plan, &next))
            least = next;
        else
            too_few = next.nodes;
    }
    return least;
}

/* Put as many ranks as fit, up to `most`, on each node: on the same nodes, unless the number of
 * ranks is set. */
static void fill_nodes(struct plan *plan, int64_t most, int64_t ranks)
{
    int64_t least = plan->layout.ranks_per_node, nodes = plan->layout.nodes;

    while (least < most) {
        int64_t middle = (least + most + 1) / 2;
        struct layout next = lay_out(plan, ranks ? ranks : nodes * middle, middle);

        if (fits(plan, &next)) {
            plan->layout = next;
            least = middle;
        } else {
            most = middle - 1;
        }
    }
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
    plan->layout = options[best];
    fill_nodes(plan, full, question->ranks);

    /* The fuller nodes, the next emptier ones, and twice as many nodes. */
    for (size_t i = 0; i < count && i <= best + 1; i++)
        if (options[i].ranks_per_node != plan->layout.ranks_per_node)
            add_other(plan, options[i]);
    if (!question->ranks)
        add_other(plan, lay_out(plan, 2 * plan->layout.ranks, plan->layout.ranks_per_node));
}

static enum need_status blame(struct plan *plan, enum need_status status,
                              const struct observation *culprit, const struct observation *other)
{
    plan->culprit = culprit;
    plan->other = other;
    return status;
}

/* Whether one law holds for the runs, and reaches the size. */
static enum need_status check_runs(struct plan *plan, const struct observation *runs, size_t count)
{
    const struct need_law *law = &plan->law;
    const struct observation *largest = law->largest, *end = runs + count;

    if (law->sizes == 1 && plan->target.size != law->most.size)
        return NEED_TOO_FEW_SIZES;
    for (const struct observation *run = runs; run < end; run++)
        if (!run->left_out && run->is_moment != largest->is_moment)
            return blame(plan, NEED_MIXED_BASES, largest, run);
    for (const struct observation *run = runs; run < end; run++)
        if (!run->left_out && run->shape.ranks == largest->shape.ranks &&
            run->shape.hosts == largest->shape.hosts &&
            (double)(run->need - largest->need) > fmax(MIB, FALL_SHARE * (double)run->need))
            return blame(plan, NEED_FALLS, largest, run);
    if (!law->holds)
        return NEED_NO_LAW;
    for (const struct observation *run = runs; run < end; run++)
        if (run->left_out && run->shape.ranks > 0 &&
            (double)run->need > need_law_at(law, run->need_shape).high)
            return blame(plan, NEED_CONTRADICTED, run, NULL);
    return NEED_OK;
}

static enum need_status judge(struct plan *plan, const struct question *question, bool searched)
{
    const struct need_law *law = &plan->law;
    struct need_range need = plan->layout.need;
    bool is_over = !fits(plan, &plan->layout) && plan->node_memory > 0;
    /* Below the smallest run, the top is that run's need, whatever the bottom. */
    double width = plan->target.size < law->smallest->need_shape.size ? 1 : need.high / need.low;

    if (!law->ranks_vary && (plan->layout.ranks != (int64_t)law->largest->shape.ranks ||
                             (searched && is_over && !question->ranks)))
        return NEED_TOO_FEW_SHAPES;
    if (searched && is_over)
        return request_for(need.low) > plan->node_memory ? NEED_NOTHING_FITS : NEED_UNCERTAIN;
    if (need.high > LARGEST_REQUEST && need.expected > LARGEST_REQUEST / WIDEST_IN_SHAPE)
        return NEED_TOO_LARGE;
    if (!(width <= (searched || question->ranks || question->ranks_per_host ? WIDEST_RANGE
                                                                            : WIDEST_IN_SHAPE)))
        return NEED_UNCERTAIN;
    plan->exceeds_hosts = is_over;
    plan->extrapolates = plan->target.size > law->most.size ||
                         plan->target.ranks > law->most.ranks ||
                         plan->target.size < law->smallest->need_shape.size;
    plan->is_wide = width > WIDE_RANGE;
    return NEED_OK;
}

/* The largest run's command, with the new size wherever a word of it is the old one. */
char *plan_command(const struct plan *plan, struct shape shape)
{
    const struct observation *like = plan->law.largest;
    struct buffer text = {0};
    char *old = xasprintf("%" PRId64, like->size);
    const char *word = like->program ? like->program : "PROGRAM";
    bool has_size = shape.size == like->need_shape.size;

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
    free(old);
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

static void want_runs(struct plan *plan)
{
    const struct need_law *law = &plan->law;
    struct shape base = law->largest->need_shape, larger = base, smaller = base;
    struct shape other = {base.hosts, base.ranks, law->smallest->need_shape.size};
    bool is_vague = plan->status == NEED_UNCERTAIN || plan->is_wide;

    larger.size *= 2;
    smaller.size = base.size > 1 ? floor(base.size / 2) : 4;
    other.ranks = base.ranks > 1 ? floor(base.ranks / 2) : 2;
    other.hosts = fmin(other.hosts, other.ranks);
    if (plan->status == NEED_TOO_FEW_SIZES) {
        add_next_run(plan, smaller);
        add_next_run(plan, larger);
    }
    if (plan->status == NEED_TOO_FEW_SHAPES ||
        (plan->status == NEED_TOO_FEW_SIZES && !law->ranks_vary &&
         plan->target.ranks != base.ranks)) {
        add_next_run(plan, other);
        other = (struct shape){base.hosts > 1 ? 2 * base.hosts : 1,
                               base.ranks > 1 ? 2 * base.ranks : 4, other.size};
        add_next_run(plan, other);
    }
    if (is_vague && need_law_dispute(law, plan->target) < (WIDE_RANGE - 1) / 2) {
        /* The laws agree, so it is the distance. Each doubling narrows the range at both ends. */
        double excess = plan->layout.need.high / plan->layout.need.low /
                        (plan->is_wide ? WIDE_RANGE : WIDEST_RANGE);

        larger.size *= exp2(ceil(log(fmax(excess, 1)) / (2 * WIDENING)));
        larger.size =
            fmin(larger.size, fmax(2 * base.size, floor(sqrt(base.size * plan->target.size))));
    } else if (is_vague) {
        want_deciding_run(plan, (struct shape){.hosts = 1, .ranks = 1, .size = 2});
        if (!want_deciding_run(plan, (struct shape){.hosts = 2, .ranks = 1, .size = 1}))
            want_deciding_run(plan, (struct shape){.hosts = 1, .ranks = 2, .size = 1});
    }
    if (plan->next_run_count == 0 && (is_vague || plan->status == NEED_NO_LAW))
        add_next_run(plan, plan->target.size > base.size
                               ? larger
                               : (struct shape){2 * base.hosts, 2 * base.ranks, base.size});
}

void plan_make(struct plan *plan, const struct observation *runs, size_t count,
               const struct question *question)
{
    struct need_law *law = &plan->law;

    plan->status = NEED_TOO_FEW_SIZES;
    need_law_fit(law, runs, count);
    if (!law->largest)
        return;
    struct shape base = law->largest->need_shape;
    int64_t full = question->ranks_per_host ? question->ranks_per_host
                   : question->cores        ? question->cores
                                            : llround(ranks_per_host(base));
    int64_t ranks = question->ranks            ? question->ranks
                    : question->ranks_per_host ? full * (int64_t)law->largest->shape.hosts
                                               : (int64_t)law->largest->shape.ranks;

    plan->target.size = question->size ? (double)question->size : base.size;
    plan->node_memory = question->node_memory;
    for (size_t i = 0; i < count && !question->node_memory; i++)
        plan->node_memory = max64(plan->node_memory, runs[i].host_memory);
    bool searches = question->node_memory || (question->cores && plan->node_memory);

    plan->status = check_runs(plan, runs, count);
    plan->layout = lay_out(plan, ranks, full);
    if (searches && plan->status == NEED_OK)
        search(plan, question, min64(full, question->ranks ? question->ranks : full));
    plan->target = shape_of(&plan->layout, plan->target.size);
    if (plan->status == NEED_OK)
        plan->status = judge(plan, question, searches);
    if (plan->status != NEED_OK)
        plan->other_count = 0;
    want_runs(plan);

    /* Where the law does not reach, the sites are given as they were measured. */
    plan->sites_at =
        plan->status == NEED_OK || plan->status == NEED_NOTHING_FITS ? plan->target : base;
    need_law_place_sites(law, plan->sites_at);
}
