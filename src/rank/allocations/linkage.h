/* How this library shows itself to the dynamic linker. Like the hook, it asks for no more than
 * glibc 2.17 has. */
#ifndef RANK_ALLOCATIONS_LINKAGE_H
#define RANK_ALLOCATIONS_LINKAGE_H

#define EXPORTED __attribute__((visibility("default")))

/* On a declaration, it saves an instruction at each use. */
#define INTERNAL __attribute__((visibility("hidden")))

/* Any other model may call malloc at a thread's first access. */
#define PER_THREAD _Thread_local __attribute__((tls_model("initial-exec")))

/* The version that the C library's oldest functions have. It is also in versions.map. */
#if defined __x86_64__
#define FIRST_GLIBC "GLIBC_2.2.5"
#elif defined __aarch64__ || (defined __powerpc64__ && defined __LITTLE_ENDIAN__)
#define FIRST_GLIBC "GLIBC_2.17"
#endif

#endif
