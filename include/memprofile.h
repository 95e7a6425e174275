/* memprofile's interface for applications. Build with `pkg-config --cflags --libs memprofile`.
 *
 * From Fortran, with no module or interface block:  call memprofile_mark("after setup") */
#ifndef MEMPROFILE_H
#define MEMPROFILE_H

#ifdef __cplusplus
extern "C" {
#endif

/* Take a snapshot of the whole job, under this name, and return when it has been taken.
 *
 * It is not collective. One rank may call it, or all may: the n-th calls with one name make one
 * snapshot, in which each rank that called has the figures of its own call. A name is cut at 200
 * bytes, and a run takes 256 marks. Marks in a loop are left out once they have held the job for
 * 0.4 s. It is safe in threads, leaves errno alone, and waits at most 10 s. When the job is not
 * being profiled it does nothing. */
void memprofile_mark(const char *name);

#ifdef __cplusplus
}
#endif

#endif
