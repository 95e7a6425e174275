#include "transport/pmix/workarounds/workaround.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "launchers/openmpi_inside.h"

#define VARIABLE "MEMPROFILE_NO_WORKAROUNDS"
#define FORWARDED "no_workarounds"

static const char *const names[WORKAROUND_COUNT] = {
    [WORKAROUND_FREEZE_RANKS] = "freeze-ranks",
    [WORKAROUND_HOLD_FINALIZE] = "hold-finalize",
    [WORKAROUND_HOLD_STDERR] = "hold-stderr",
    [WORKAROUND_KILL_TIMEOUT] = "kill-timeout",
    [WORKAROUND_LATE_ORDERS] = "late-orders",
    [WORKAROUND_LAUNCH_AGENT] = "launch-agent",
    [WORKAROUND_LAUNCH_ENVIRONMENT] = "launch-environment",
    [WORKAROUND_MEMORY_QUERY] = "memory-query",
    [WORKAROUND_OLD_PMIX] = "old-pmix",
    [WORKAROUND_PRRTE3_OVERFLOW] = "prrte3-overflow",
    [WORKAROUND_QUIET_TERMINATION] = "quiet-termination",
    [WORKAROUND_RANK_ENVIRONMENT] = "rank-environment",
};

static unsigned off; /* a bit for each */

static unsigned bits_of(const char *name, size_t length)
{
    unsigned bits = 0;

    for (size_t i = 0; i < WORKAROUND_COUNT; i++)
        if (text_has_word("all", name, length) || text_has_word(names[i], name, length))
            bits |= 1U << i;
    return bits;
}

int workarounds_load(struct error *error)
{
    const char *forwarded = openmpi_forwarded(FORWARDED);
    int result = 0;

    off = forwarded ? (unsigned)max64(text_take_number(&forwarded), 0) : 0;
    for (const char *at = getenv(VARIABLE); at && *(at += strspn(at, ", "));) {
        size_t length = strcspn(at, ", ");
        unsigned bits = bits_of(at, length);

        if (!bits)
            result =
                fail(error, VARIABLE ": '%.*s' is no workaround; 'man 7 memprofile' lists them",
                     (int)min64((int64_t)length, 60), at);
        off |= bits;
        at += length;
    }
    return result;
}

void workarounds_forward(void)
{
    char number[16];

    snprintf(number, sizeof number, "%u", off);
    if (off)
        openmpi_forward(FORWARDED, number);
}

bool workaround_is_on(enum workaround workaround)
{
    return !(off >> workaround & 1);
}
