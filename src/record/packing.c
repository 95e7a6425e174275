#include "record/packing.h"

#include "base/alloc.h"
#include "record/schema.h"

static void *copy_of(struct arena *arena, const void *items, size_t count, size_t size)
{
    return count ? memcpy(must(arena_alloc(arena, count, size)), items, count * size) : NULL;
}

static void copy_arrays(struct arena *arena, const struct schema *schema, char *base)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        size_t count;

        if (field->type == FIELD_STRUCT)
            copy_arrays(arena, field->schema, base + field->offset);
        if (field->type != FIELD_ARRAY)
            continue;
        const char *items = field_items(field, base, &count);
        char *copy = copy_of(arena, items, count, field->schema->size);

        for (size_t j = 0; j < count; j++)
            copy_arrays(arena, field->schema, copy + j * field->schema->size);
        field_set_items(field, base, copy, count);
    }
}

void entry_copy_arrays(struct entry *entry, struct arena *arena)
{
    copy_arrays(arena, entry_schemas[entry->kind], (char *)&entry->run);
}

/* Whether it is UNKNOWN, or whole KiB that an int32_t holds. */
static bool size_fits(int64_t bytes)
{
    return bytes == UNKNOWN || (bytes & ~(INT32_MAX * KIB)) == 0;
}

static bool rank_fits(const struct usage *rank, const char *step)
{
    const struct memory *memory = &rank->memory;

    return rank->step == step && rank->state == PROCESS_READ && !rank->problem &&
           rank->numa_count == 0 && memory->pss >= 0 && size_fits(memory->pss) &&
           size_fits(memory->pss_anon) && size_fits(memory->pss_file) &&
           size_fits(memory->pss_shmem) && size_fits(memory->rss) && size_fits(memory->hwm) &&
           size_fits(memory->vsize) && size_fits(memory->swap) && size_fits(memory->hugetlb);
}

static int32_t packed_size(int64_t bytes)
{
    return (int32_t)(bytes < 0 ? UNKNOWN : bytes / KIB);
}

static const struct packed_ranks *pack_ranks(const struct usage *ranks, size_t count,
                                             struct arena *arena)
{
    for (size_t i = 0; i < count; i++)
        if (!rank_fits(&ranks[i], ranks->step))
            return NULL;
    struct packed_ranks *packed =
        must(arena_alloc(arena, 1, sizeof *packed + count * sizeof *packed->rows));

    packed->step = ranks->step;
    for (size_t i = 0; i < count; i++) {
        const struct memory *memory = &ranks[i].memory;

        packed->rows[i] = (struct packed_rank){ranks[i].binding,
                                               ranks[i].rank,
                                               ranks[i].pid,
                                               ranks[i].processes,
                                               packed_size(memory->pss),
                                               packed_size(memory->pss_anon),
                                               packed_size(memory->pss_file),
                                               packed_size(memory->pss_shmem),
                                               packed_size(memory->rss),
                                               packed_size(memory->hwm),
                                               packed_size(memory->vsize),
                                               packed_size(memory->swap),
                                               packed_size(memory->hugetlb)};
    }
    return packed;
}

struct reading *reading_pack(const struct reading *reading, struct arena *arena)
{
    struct reading *kept = copy_of(arena, reading, 1, sizeof *reading);

    if (reading->rank_count > 0)
        kept->packed = pack_ranks(reading->ranks, reading->rank_count, arena);
    if (kept->packed)
        kept->rank_count = 0;
    copy_arrays(arena, entry_schemas[ENTRY_READING], (char *)kept);
    kept->rank_count = reading->rank_count;
    return kept;
}

void reading_unpack(struct reading *reading, struct arena *arena)
{
    if (!reading->packed)
        return;
    reading->ranks = must(arena_alloc(arena, reading->rank_count, sizeof *reading->ranks));
    for (size_t i = 0; i < reading->rank_count; i++)
        reading->ranks[i] = reading_rank(reading, i);
    reading->packed = NULL;
}
