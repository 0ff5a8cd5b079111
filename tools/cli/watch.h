/* Watching long work: a progress bar on a terminal, and stopping cleanly on Ctrl-C. */
#ifndef TOOLS_CLI_WATCH_H
#define TOOLS_CLI_WATCH_H

#include "parser/progress.h"

/*
 * Between these two, SIGINT and SIGTERM cancel the work instead of killing it, and a terminal shows a progress bar.
 * watch_end then dies of the signal that came, if one did.
 */
struct progress *watch_begin(void);
void watch_end(void);
/* Takes the bar off the terminal, and forgets the stage. Call it before printing, and before the model is freed. */
void watch_clear(void);

#endif
