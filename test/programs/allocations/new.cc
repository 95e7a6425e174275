// Checks C++'s new under libmemprofile-stacks.so, as a program or as a library that Python opens.
#include <cstdint>
#include <new>

#include "own_table.h"

struct alignas(256) aligned {
    char bytes[MIB];
};

struct small {
    char bytes[200];
};

static int handler_calls;

extern "C" SITE void large_objects()
{
    own_table();
    char *array = new char[2 * MIB];
    char *quiet = new (std::nothrow) char[MIB];
    aligned *object = new aligned;

    CHECK(held_by(__func__) == 4 * MIB && reinterpret_cast<uintptr_t>(object) % 256 == 0);
    delete[] array;
    delete[] quiet;
    delete object;
    CHECK(held_by(__func__) == 0);
}

extern "C" SITE void small_objects()
{
    static small *objects[200000];

    for (auto &object : objects)
        object = new small;
    long held = held_by(__func__);
    CHECK(labs(held - 200000 * 200) < 6 * held_error() && held_error() < held / 4);
    for (auto object : objects)
        delete object;
    CHECK(held_by(__func__) == 0);
}

int main()
{
    volatile size_t too_much = SIZE_MAX / 4;

    large_objects();
    small_objects();
    CHECK(!new (std::nothrow) char[too_much]);
    std::set_new_handler([] {
        handler_calls++;
        std::set_new_handler(nullptr);
    });
    try {
        CHECK(!new char[too_much]);
    } catch (const std::bad_alloc &) {
        return handler_calls != 1;
    }
    return 1;
}
