/* What must hold for any entry and any record, tried on random ones. The seeds are fixed. */
#include "entries.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/buffer.h"
#include "record/reader.h"
#include "record/wire.h"
#include "record/writer.h"

static unsigned seed;

static size_t below(size_t bound)
{
    return (size_t)rand_r(&seed) % bound;
}

static const char *random_text(struct arena *arena)
{
    static const char *const pieces[] = {"n1",     " ",          "\"",    "\\", "\n",
                                         "\t",     "\033[m",     "\177",  "<",  "}",
                                         "\u00e9", "\U0001f600", "\u2028"};
    struct buffer text = {0};

    for (size_t count = below(4); count > 0; count--)
        buffer_add_text(&text, pieces[below(COUNT_OF(pieces))]);
    const char *kept = arena_text(arena, buffer_text(&text));
    buffer_release(&text);
    return kept;
}

/* Of any magnitude, often next to a power of two, and sometimes out of a field's range. */
static int64_t random_number(void)
{
    int64_t power = INT64_C(1) << below(58);

    switch (below(3)) {
    case 0:
        return (int64_t)below(8) - 1;
    case 1:
        return power + (int64_t)below(3) - 1;
    default:
        return (int64_t)(below(RAND_MAX) << 30 ^ below(RAND_MAX)) % power;
    }
}

static void fill(const struct schema *schema, char *base, struct arena *arena)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];

        if (field->type == FIELD_TEXT) {
            /* A record refuses an entry without one of these. */
            bool is_needed = strstr("host name cause", field->name) != NULL;

            field_set_text(field, base, is_needed || below(4) ? random_text(arena) : NULL);
        } else if (field->type == FIELD_STRUCT) {
            fill(field->schema(), base + field->offset, arena);
        } else if (field->type == FIELD_ARRAY) {
            size_t count = below(3);
            char *items = count ? arena_alloc(arena, count, field->schema()->size) : NULL;

            for (size_t j = 0; j < count; j++)
                fill(field->schema(), items + j * field->schema()->size, arena);
            field_set_items(field, base, items, count);
        } else {
            while (!field_set_number(field, base, random_number()))
                continue;
        }
    }
}

static void an_entry_survives_the_wire(void **state UNUSED)
{
    for (unsigned trial = 0; trial < 5000; trial++) {
        struct entry sent = {.kind = trial % ENTRY_KINDS};
        struct entry received;
        struct arena arena = {0};
        struct buffer message = {0};

        seed = trial;
        fill(entry_fields[sent.kind].schema(), (char *)&sent.run, &arena);
        wire_encode(&sent, &message);
        assert_int_equal(wire_decode(message.data, message.length, &arena, &received, NULL), 0);
        assert_int_equal(received.kind, sent.kind);
        assert_same(entry_fields[sent.kind].schema(), (char *)&sent.run, (char *)&received.run);
        buffer_release(&message);
        arena_release(&arena);
    }
}

/* A record with one random entry of each recorded kind, in the order of the kinds. */
struct sample {
    struct arena arena;
    struct entry entries[ENTRY_SAMPLING];
    size_t ends[ENTRY_SAMPLING]; /* of each line, without its newline */
    char *text;
    size_t size;
};

static void make_sound(struct stacks *stacks)
{
    stacks->round = 0;
    /* The model keeps refusals, and the stacks of daemons, apart from the others. */
    stacks->of_daemons = false;
    if (stacks->moment == MOMENT_REFUSED)
        stacks->moment = MOMENT_PEAK;
    for (size_t at = 0; at < stacks->site_count; at++) {
        struct site *site = &stacks->sites[at];

        site->frame_count = stacks->frame_count ? site->frame_count : 0;
        for (size_t i = 0; i < site->frame_count; i++)
            site->frames[i].index = (int32_t)below(stacks->frame_count);
    }
    for (size_t i = 0; i < stacks->singled_count; i++) {
        struct rank_sites *rank = &stacks->singled[i];

        rank->share_count = stacks->site_count ? rank->share_count : 0;
        for (size_t j = 0; j < rank->share_count; j++)
            rank->shares[j].site = (int32_t)below(stacks->site_count);
    }
}

static void name_gpus(struct gpu_use *use)
{
    for (size_t i = 0; i < use->device_count; i++)
        use->devices[i].id = i ? "second" : "first";
}

static void sample_make(struct sample *sample, unsigned trial)
{
    struct entry *entries = sample->entries;

    *sample = (struct sample){0};
    seed = trial;
    for (enum entry_kind kind = 0; kind < ENTRY_SAMPLING; kind++) {
        entries[kind].kind = kind;
        fill(entry_fields[kind].schema(), (char *)&entries[kind].run, &sample->arena);
    }
    entries[ENTRY_RUN].run.format_version = RECORD_FORMAT_VERSION;
    entries[ENTRY_RUN].run.hosts = NULL; /* or it would be a part, which the reader fills in */
    entries[ENTRY_NODE].node.id = entries[ENTRY_READING].reading.node = 0;
    entries[ENTRY_UPDATE].update.node = entries[ENTRY_INCIDENT].incident.node = 0;
    entries[ENTRY_ROUND].round.index = entries[ENTRY_READING].reading.round = 0;
    entries[ENTRY_GAP].gap.round = UNKNOWN;
    /* It adds up the reservations of one host, and gives them to that host's node. */
    for (size_t i = 0; i < entries[ENTRY_SCHEDULER].scheduler.reservation_count; i++)
        entries[ENTRY_SCHEDULER].scheduler.reservations[i].host = i ? "second" : "first";
    make_sound(&entries[ENTRY_STACKS].stacks);
    name_gpus(&entries[ENTRY_READING].reading.gpu);
    name_gpus(&entries[ENTRY_UPDATE].update.gpu);

    FILE *out = open_memstream(&sample->text, &sample->size);
    for (enum entry_kind kind = 0; kind < ENTRY_SAMPLING; kind++) {
        record_write(out, &entries[kind]);
        sample->ends[kind] = (size_t)ftell(out) - 1;
    }
    assert_int_equal(fclose(out), 0);
}

static void sample_release(struct sample *sample)
{
    free(sample->text);
    arena_release(&sample->arena);
}

/* Where the model keeps a sample's entry; NULL if it lacks it. */
static const void *kept(const struct record *record, enum entry_kind kind)
{
    const struct snapshot *snapshot = record->snapshots;
    const void *const places[] = {
        [ENTRY_RUN] = &record->run,
        [ENTRY_NODE] = record_node(record, 0),
        [ENTRY_STEP] = record->steps,
        [ENTRY_ROUND] = snapshot ? &snapshot->round : NULL,
        [ENTRY_READING] = snapshot ? snapshot_reading(snapshot, 0) : NULL,
        [ENTRY_GAP] = record->gaps,
        [ENTRY_UPDATE] = record->timelines.nodes ? &record->timelines.nodes[0]->last : NULL,
        [ENTRY_INCIDENT] = record->incident_count > record->damaged ? record->incidents : NULL,
        [ENTRY_END] = &record->end,
        [ENTRY_INTERRUPTION] = &record->interruption,
        [ENTRY_SCHEDULER] = record->scheduler.name ? &record->scheduler : NULL,
        [ENTRY_STACKS] = record->stacks,
    };

    return places[kind];
}

/* That the record has this entry. Of an update, only what it says of its node is looked at. */
static void assert_kept(const struct record *record, const struct entry *entry)
{
    const void *place = kept(record, entry->kind);
    const struct update *update = place;

    assert_non_null(place);
    if (entry->kind == ENTRY_UPDATE)
        assert_true(update->time_ms == entry->update.time_ms &&
                    update->walks == entry->update.walks);
    else
        assert_same(entry_fields[entry->kind].schema(), (const char *)&entry->run, place);
}

/* The first `length` bytes must give each line that is whole, and nothing of any other. */
static void check_prefix(const struct sample *sample, size_t length)
{
    int in = memfd_create("cut", MFD_CLOEXEC);
    struct record record = {0};
    struct error error;
    bool at_line_end = false;

    assert_int_equal(pwrite(in, sample->text, length, 0), length);
    int result = record_read(&record, in, "cut", &error);
    close(in);
    assert_int_equal(result, length < sample->ends[ENTRY_RUN] ? -1 : 0);
    if (result < 0)
        assert_contains(error.text, "cut: not a memprofile record");
    for (enum entry_kind kind = 0; result == 0 && kind < ENTRY_SAMPLING; kind++) {
        at_line_end |= length == sample->ends[kind] || length == sample->ends[kind] + 1;
        if (length >= sample->ends[kind])
            assert_kept(&record, &sample->entries[kind]);
        else if (kind == ENTRY_END)
            assert_int_equal(record.end.outcome, OUTCOME_UNKNOWN);
        else if (kind == ENTRY_INTERRUPTION)
            assert_int_equal(record.interruption.signal, 0);
        else
            assert_null(kept(&record, kind));
    }
    assert_int_equal(record.damaged, result == 0 && !at_line_end);
    if (record.damaged)
        assert_contains(record.incidents[record.incident_count - 1].text, "cut short");
    record_release(&record);
}

static void an_entry_survives_the_file(void **state UNUSED)
{
    for (unsigned trial = 0; trial < 500; trial++) {
        struct sample sample;

        sample_make(&sample, trial);
        check_prefix(&sample, sample.size);
        sample_release(&sample);
    }
}

static void a_record_cut_at_any_byte_keeps_its_whole_lines(void **state UNUSED)
{
    for (unsigned trial = 0; trial < 3; trial++) {
        struct sample sample;

        sample_make(&sample, trial);
        for (size_t length = 1; length < sample.size; length++)
            check_prefix(&sample, length);
        sample_release(&sample);
    }
}

static void a_timeline_keeps_its_points(void **state UNUSED)
{
    static const struct node node;
    struct point points[3000];
    struct timelines timelines = {0};
    int64_t time_ms = 0;

    seed = 1;
    for (size_t i = 0; i < COUNT_OF(points); i++) {
        int64_t sizes[3];

        for (size_t j = 0; j < COUNT_OF(sizes); j++)
            sizes[j] = clamp64(random_number() & (below(2) ? -KIB : -1), UNKNOWN, MAX_FIGURE);
        points[i] =
            (struct point){min64(random_number() >> (COUNT_OF(points) - i) / 60, MAX_FIGURE),
                           sizes[0], sizes[1], sizes[2], below(3)};
        struct track piece = {TRACK_NODE, .thinned = i % 3 == 0, .points = &points[i],
                              .point_count = 1};

        timelines_add(&timelines, &node, &(struct update){.tracks = &piece, .track_count = 1});
    }
    struct point_reader reader = {.history = &timelines.nodes[0]->series[SERIES_RANKS]};

    for (size_t i = 0; i < COUNT_OF(points); i++) {
        points[i].time_ms = time_ms = max64(time_ms, points[i].time_ms);
        assert_true(point_reader_next(&reader));
        assert_memory_equal(&reader.moment, &points[i], offsetof(struct point, quality));
        assert_int_equal(reader.moment.quality, points[i].quality);
        assert_int_equal(reader.moment.thinned, i % 3 == 0);
    }
    assert_false(point_reader_next(&reader));
    timelines_release(&timelines);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_entry_survives_the_wire),
        cmocka_unit_test(an_entry_survives_the_file),
        cmocka_unit_test(a_record_cut_at_any_byte_keeps_its_whole_lines),
        cmocka_unit_test(a_timeline_keeps_its_points),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
