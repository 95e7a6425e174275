/* libmemprofile-stacks.so: samples the allocations of a process into which it is preloaded; see
 * table.h. Other libraries' constructors run before this one, so sampling does not wait for it.
 * It does what is not safe inside an arbitrary call of malloc. */
#include <errno.h>
#include <stdlib.h>

#include "launchers/variables.h"
#include "rank/allocations/call_stack.h"
#include "rank/allocations/history.h"
#include "rank/allocations/next.h"
#include "rank/allocations/python_objects.h"
#include "rank/allocations/samples.h"
#include "rank/allocations/sampling.h"

/* AddressSanitizer otherwise ends a program in which another library comes before it. */
EXPORTED const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return ASAN_ANY_ORDER;
}

__attribute__((constructor)) static void on_start(void)
{
    int saved = errno;

    next_find();
    if (next_is_sanitizer()) {
        samples_finish_start(TABLE_SANITIZER);
    } else if (!__register_atfork) {
        samples_finish_start(TABLE_OTHER_LIBC);
    } else {
        call_stack_start();
        history_check_clock();
        samples_finish_start(sampling_sees(malloc, free) ? TABLE_SAMPLING : TABLE_OTHER_MALLOC);
        python_objects_start(NULL);
    }
    errno = saved;
}
