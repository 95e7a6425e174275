/* prrte3-overflow, for PRRTE 3: guard it against a fault of its own, which profiling can turn into
 * a crash.
 *
 * When ranks connect across hosts, as in MPI_Comm_spawn, its connect_release clears the second item
 * of an array that has one. What lies there depends on the daemon's heap, which our queries change:
 * after a snapshot it is often the job's table of ranks. So from a daemon's first connection on,
 * libprrte's arrays of one info get a spare item, through its one relocation for PMIx_Info_create.
 * Nothing else changes, and a job that never connects is left alone. PRRTE 4 no longer has that
 * code. */
#ifndef TRANSPORT_PMIX_WORKAROUNDS_PRRTE3_OVERFLOW_H
#define TRANSPORT_PMIX_WORKAROUNDS_PRRTE3_OVERFLOW_H

/* Call before the server takes clients. It does nothing in other hosts. */
void prrte3_overflow_install(void);

#endif
