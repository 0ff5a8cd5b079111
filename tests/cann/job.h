/* A program on CANN's own libraries. Each argument is an action, VERB or VERB=VALUE; the first that fails ends it. */
#ifndef TESTS_CANN_JOB_H
#define TESTS_CANN_JOB_H

/* Ends the job unless a call gave 0. */
#define MUST(call) must(call, #call)
void must(int result, const char *call);

/* Does one action. Python calls it too. */
__attribute__((visibility("default"))) void job_do(const char *action);

/* neighbours.c: other users of CANN's profiling calls. Each takes its verb's value. */
void hccl_load(const char *path);
void hccl_report(const char *count);
void mspti_start(const char *unused);
void mspti_stop(const char *count);

#endif
