/* Makes the handles of CANN's libprofapi.so lead to the collector. */
#ifndef COLLECTOR_ABI_REDIRECT_H
#define COLLECTOR_ABI_REDIRECT_H

/*
 * This happens by itself as that library is loaded, except in a program that was built for gprof. So it is also done
 * when a component registers. Returns NULL, or the path of a library that could not be redirected.
 */
const char *redirect_profapi(void);

#endif
