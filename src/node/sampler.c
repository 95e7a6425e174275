#include "node/sampler.h"

#include <stdlib.h>

#include "node/reading.h"

struct sampler {
    struct site site;
};

struct sampler *sampler_create(const struct site_setup *setup)
{
    struct sampler *sampler = calloc(1, sizeof *sampler);

    if (!sampler)
        return NULL;
    struct site *site = &sampler->site;
    site->setup = *setup;
    site->fs.root = setup->root;
    site->roster.fs = &site->fs;
    site->topology = setup->root ? NULL : topology_load();
    return sampler;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    topology_destroy(sampler->site.topology);
    roster_release(&sampler->site.roster);
    procfs_release(&sampler->site.fs);
    free(sampler);
}

struct site *sampler_site(struct sampler *sampler)
{
    return &sampler->site;
}

void sampler_announce(struct sampler *sampler, const struct step *step)
{
    site_send(&sampler->site, &(struct entry){ENTRY_STEP, .step = *step});
}

void sampler_add_rank(struct sampler *sampler, const char *step, int32_t number, pid_t pid)
{
    roster_enter(&sampler->site.roster, step, number, pid);
}

static void answer_round(struct sampler *sampler, int32_t round)
{
    struct arena arena = {0};
    struct entry entry = {.kind = ENTRY_READING};

    if (reading_take(&sampler->site, &arena, &entry.reading) == 0) {
        entry.reading.round = round;
        site_send(&sampler->site, &entry);
    }
    arena_release(&arena);
}

void sampler_obey(struct sampler *sampler, const struct order *order)
{
    if (order->kind == ORDER_READ)
        answer_round(sampler, order->round);
}
