/* The version of npuprof that these headers belong to. */
#ifndef NPUPROF_VERSION_H
#define NPUPROF_VERSION_H

#define NPUPROF_VERSION "0.1.0"

#endif
