/* A `run` inside a job that is itself being profiled inherits the outer one's variables. */
#ifndef CLI_RUN_NESTING_H
#define CLI_RUN_NESTING_H

/* Before flags are read: drop the outer profile's timers and record from the environment. */
void nesting_forget_outer(void);

/* After that: if MEMPROFILE_OUTPUT names the outer record again, say so and choose another. */
void nesting_spare_outer_record(void);

#endif
