#include "rank/allocations/call_tree.h"

#include <string.h>

enum {
    MOST_TEXTS = TABLE_TEXT_SLOTS * 3 / 4,
    TEXT_SIZE = 1 + PYTHON_TEXT_SIZE,
    LONGEST_LABEL = 127
};

static uint32_t text_count;
static char draft[TEXT_SIZE];

static uint32_t *bucket_of(struct allocation_table *table, const struct table_frame *frame)
{
    uint64_t key = frame->address ^ (uint64_t)frame->caller << 40 ^ (uint64_t)frame->text << 20;

    key *= UINT64_C(0x9e3779b97f4a7c15);
    return &table->index.frame_buckets[key >> (64 - TABLE_FRAME_BUCKET_BITS)];
}

static void index_frame(struct allocation_table *table, uint32_t index)
{
    uint32_t *bucket = bucket_of(table, &table->frames[index]);

    table->index.next_in_bucket[index] = *bucket;
    *bucket = index;
}

static uint32_t add_frame(struct allocation_table *table, const struct table_frame *frame)
{
    uint32_t index = *bucket_of(table, frame);

    while (index && memcmp(&table->frames[index], frame, sizeof *frame) != 0)
        index = table->index.next_in_bucket[index];
    if (index || table->header.frame_count == TABLE_FRAMES)
        return index;
    index = table->header.frame_count;
    table->frames[index] = *frame;
    index_frame(table, index);
    __atomic_store_n(&table->header.frame_count, index + 1, __ATOMIC_RELEASE);
    return index;
}

/* The slot that has this text, or else the vacant one where it belongs. */
static uint32_t *slot_of(struct allocation_table *table, const char *text, size_t length)
{
    uint32_t hash = 0;

    for (size_t i = 0; i < length; i++)
        hash = hash * 31 + (uint8_t)text[i];
    for (;; hash++) {
        uint32_t *slot = &table->index.text_slots[hash % TABLE_TEXT_SLOTS];

        if (!*slot || memcmp(table->text + *slot, text, length) == 0)
            return slot;
    }
}

static uint32_t add_text(struct allocation_table *table, const char *text, size_t length)
{
    uint32_t *slot = slot_of(table, text, length);
    uint32_t size = table->header.text_size;

    if (!*slot && text_count < MOST_TEXTS && size + TEXT_SIZE <= TABLE_TEXT) {
        memcpy(table->text + size, text, length);
        *slot = size;
        text_count++;
        __atomic_store_n(&table->header.text_size, size + (uint32_t)length, __ATOMIC_RELEASE);
    }
    return *slot;
}

void call_tree_index(struct allocation_table *table)
{
    struct table_header *header = &table->header;

    header->frame_count += header->frame_count == 0;
    header->text_size += header->text_size == 0;
    for (uint32_t i = 1; i < header->frame_count; i++)
        index_frame(table, i);
    text_count = 0;
    for (size_t start = 1, length; start < header->text_size; start += length, text_count++) {
        const char *text = table->text + start;

        length = strlen(text) + 1;
        length += strlen(text + length) + 1;
        *slot_of(table, text, length) = (uint32_t)start;
    }
}

uint32_t call_tree_add(struct allocation_table *table, const struct call_stack *stack)
{
    uint32_t caller = 0;

    for (int i = stack->depth - 1; i >= 0; i--) {
        struct table_frame frame = {.address = stack->frames[i].address, .caller = caller};

        if (stack->is_python[i]) {
            int line;
            size_t length = python_describe(stack->frames[i].python, draft + 1, &line);

            if (length == 0)
                continue;
            frame.address = line > 0 ? (uint64_t)line : 0;
            *draft = TEXT_PYTHON;
            frame.text = add_text(table, draft, 1 + length);
            if (!frame.text)
                return 0;
        }
        caller = add_frame(table, &frame);
        if (!caller)
            return 0;
    }
    return caller;
}

/* A long label is cut between two characters of UTF-8. Returns the draft's length. */
static size_t draft_label(const char *label)
{
    size_t length = strnlen(label, LONGEST_LABEL);

    while (length > 0 && (label[length] & 0xc0) == 0x80)
        length--;
    *draft = TEXT_LABEL;
    memset(mempcpy(draft + 1, label, length), 0, 2);
    return 1 + length + 2;
}

uint32_t call_tree_add_label(struct allocation_table *table, uint32_t caller, const char *label)
{
    size_t length = draft_label(label);

    /* A program may make up labels without end. Half of the room is left for other texts. */
    if (!*slot_of(table, draft, length) &&
        (text_count >= MOST_TEXTS / 2 || table->header.text_size >= TABLE_TEXT / 2))
        length = draft_label("[other labels]");
    struct table_frame frame = {.caller = caller, .text = add_text(table, draft, length)};
    return frame.text ? add_frame(table, &frame) : 0;
}

static uint32_t add_library(struct allocation_table *table, const char *path, const char *build_id)
{
    size_t length = 1 + strlen(path) + 1 + strlen(build_id) + 1;

    if (length > sizeof draft)
        return 0;
    *draft = TEXT_UNLOADED;
    stpcpy(stpcpy(draft + 1, path) + 1, build_id);
    return add_text(table, draft, length);
}

void call_tree_name_unloaded(struct allocation_table *table, const struct module *module,
                             const char *build_id)
{
    uint32_t text = 0;

    for (uint32_t i = 1; i < table->header.frame_count; i++) {
        struct table_frame *frame = &table->frames[i];

        if (frame->text || !module_has(module, frame->address))
            continue;
        text = text ? text : add_library(table, module->name, build_id);
        __atomic_store_n(&frame->address, text ? frame->address - module->bias : 0,
                         __ATOMIC_RELAXED);
        __atomic_store_n(&frame->text, text, __ATOMIC_RELEASE);
    }
}
