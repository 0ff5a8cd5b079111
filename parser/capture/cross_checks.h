/* Checks the folders and side files of a capture against each other. What they find goes to the folders' ledgers. */
#ifndef PARSER_CAPTURE_CROSS_CHECKS_H
#define PARSER_CAPTURE_CROSS_CHECKS_H

#include "parser/capture/capture.h"

/* parts.c: a folder or a stream that the others imply, a slice that was never closed, and folders of another run. */
void check_parts(struct capture *capture, bool reads_all_devices);
/* clock_checks.c: a rate or a start pair that the other readings contradict. */
void check_clocks(struct capture *capture);

/* Whether the folder's settings ask the device to log its tasks. */
bool asks_for_task_log(const struct folder *folder);
/* Whether a folder has the task log of any scheduler. */
bool has_task_log(struct folder *folder);

/* writer.c: whether the process that writes this capture is still running on this machine. */
bool is_being_recorded(const struct folder *folder);

#endif
