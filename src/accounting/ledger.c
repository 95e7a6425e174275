#include "accounting/ledger.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

void ledger_release(struct ledger *ledger)
{
    free(ledger->accounts);
    free(ledger->complaints);
    free(ledger->notes);
    free(ledger->index);
    arena_release(&ledger->arena);
    *ledger = (struct ledger){0};
}

static const char *intern(struct ledger *ledger, const char *text)
{
    return text ? must((void *)arena_intern(&ledger->arena, text, strnlen(text, MAX_NAME_LENGTH)))
                : NULL;
}

/* With the hash at hand, neither a collision nor growth has to fetch an account from memory. */
struct ledger_slot {
    uint32_t hash;
    uint32_t number; /* the account's position plus one; 0 in a free slot */
};

static uint32_t hash_of(const struct account *account, size_t id_length)
{
    uint64_t hash = text_hash(TEXT_HASH_START ^ (uintptr_t)account->user ^
                                  (uint64_t)(uintptr_t)account->cluster << 24,
                              account->id, id_length);

    return (uint32_t)(hash ^ hash >> 32);
}

/* The slot of `account`, or else a free one. NULL matches no account. */
static struct ledger_slot *find_slot(const struct ledger *ledger, uint32_t hash,
                                     const struct account *account)
{
    for (size_t i = hash;; i++) {
        struct ledger_slot *slot = &ledger->index[i & (ledger->index_size - 1)];

        if (!slot->number)
            return slot;
        const struct account *other = &ledger->accounts[slot->number - 1];
        if (account && slot->hash == hash && other->user == account->user &&
            other->cluster == account->cluster && strcmp(other->id, account->id) == 0)
            return slot;
    }
}

static void grow_index(struct ledger *ledger)
{
    struct ledger_slot *old = ledger->index;
    size_t old_size = ledger->index_size;

    ledger->index_size = old_size ? 2 * old_size : 1024;
    ledger->index = xcalloc(ledger->index_size, sizeof *ledger->index);
    for (size_t i = 0; i < old_size; i++)
        if (old[i].number)
            *find_slot(ledger, old[i].hash, NULL) = old[i];
    free(old);
}

struct account *ledger_add(struct ledger *ledger, const struct account *account)
{
    struct account next = *account;
    size_t id_length = strnlen(account->id, MAX_NAME_LENGTH);

    ledger->bad_in_a_row = 0;
    next.id = memcpy(must(arena_alloc(&ledger->arena, id_length + 1, 1)), account->id, id_length);
    next.user = intern(ledger, account->user);
    next.cluster = intern(ledger, account->cluster);
    if (!next.skipped)
        next.skipped = next.reserved <= 0 ? SKIP_NO_RESERVATION
                       : next.used < 0    ? SKIP_NO_USE
                                          : NULL;
    if (2 * ledger->count >= ledger->index_size)
        grow_index(ledger);
    uint32_t hash = hash_of(&next, id_length);
    struct ledger_slot *slot = find_slot(ledger, hash, &next);
    if (slot->number) {
        ledger->replaced++;
    } else {
        XAPPEND(ledger->accounts, ledger->count);
        *slot = (struct ledger_slot){hash, (uint32_t)ledger->count};
    }
    ledger->accounts[slot->number - 1] = next;
    return &ledger->accounts[slot->number - 1];
}

struct account *ledger_find(struct ledger *ledger, const struct account *account)
{
    struct account key = {.id = account->id,
                          .user = intern(ledger, account->user),
                          .cluster = intern(ledger, account->cluster)};
    uint32_t hash = hash_of(&key, strlen(key.id));
    uint32_t number = ledger->index ? find_slot(ledger, hash, &key)->number : 0;

    return number ? &ledger->accounts[number - 1] : NULL;
}

void ledger_complain(struct ledger *ledger, struct input *input, size_t line, const char *format,
                     ...)
{
    char cause[512];
    struct error whole;
    va_list arguments;

    if (++ledger->bad_in_a_row > MAX_BAD_IN_A_ROW) {
        error_set(&whole, "reading stopped after %d bad lines in a row", MAX_BAD_IN_A_ROW);
        input_abandon(input, whole.text);
        ledger->bad_in_a_row = 0;
    }
    if (++ledger->bad_lines > MAX_COMPLAINTS)
        return;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    error_set(&whole, "%s:%zu: %s", input_name(input), line ? line : input_line_number(input),
              cause);
    *XAPPEND(ledger->complaints, ledger->complaint_count) = intern(ledger, whole.text);
}

void ledger_note(struct ledger *ledger, const char *format, ...)
{
    char text[MAX_NAME_LENGTH];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < ledger->note_count; i++)
        if (strcmp(ledger->notes[i], text) == 0)
            return;
    if (ledger->note_count < MAX_COMPLAINTS)
        *XAPPEND(ledger->notes, ledger->note_count) = intern(ledger, text);
}
