/* C++'s new and delete, by their names in the 64-bit Itanium ABI. The runtime's own call malloc and
 * free, and are left to it. Those of an allocator such as jemalloc do not, and are sampled here.
 * An exception may pass through, as nothing is held across the next definition. */
#ifndef RANK_ALLOCATIONS_NEW_H
#define RANK_ALLOCATIONS_NEW_H

/* Finds the next definitions, once. It must be done before main: dlsym waits for any dlopen in
 * another thread, and frees the text that dlerror last gave. */
void new_start(void);

#endif
