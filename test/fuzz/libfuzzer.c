/* libFuzzer's entry points. FUZZ_TARGET names the target. */
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static fuzz_target *target;

    if (!target)
        target = fuzz_find(getenv("FUZZ_TARGET"));
    fuzz_run(target, data, size);
    return 0;
}

static bool is_digit(uint8_t byte)
{
    return byte >= '0' && byte <= '9';
}

/* Most changes of bytes only break the syntax. Half of the time, put a number at one of our
 * limits in place of another, which reaches the arithmetic behind the parsers. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    static const char *const edges[] = {"null",
                                        "0",
                                        "1",
                                        "2",
                                        "65535",
                                        "2147483647",
                                        "1099511627776",
                                        "1125899906842623",
                                        "72057594037927936",
                                        "9223372036854775807"};
    const char *edge = edges[(size_t)rand_r(&seed) % COUNT_OF(edges)];
    size_t length = strlen(edge);
    size_t start = (size_t)rand_r(&seed) % (size + 1);

    while (start < size && !is_digit(data[start]))
        start++;
    if (start == size || size + length > room || rand_r(&seed) % 2)
        return LLVMFuzzerMutate(data, size, room);
    size_t end = start;
    while (start > 0 && is_digit(data[start - 1]))
        start--;
    while (end < size && is_digit(data[end]))
        end++;
    memmove(data + start + length, data + end, size - end);
    for (size_t i = 0; i < length; i++)
        data[start + i] = (uint8_t)edge[i];
    return size - (end - start) + length;
}
