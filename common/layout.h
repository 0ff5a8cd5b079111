/* What the collector and the parser agree on: the layout of host records and the names of files. */
#ifndef COMMON_LAYOUT_H
#define COMMON_LAYOUT_H

enum { HOST_MAGIC = 0x5A5A };
enum { API_BYTES = 40, COMPACT_BYTES = 64, ADDITIONAL_BYTES = 256, HOST_HEADER_BYTES = 24 };
enum {
    HOST_MAGIC_AT = 0,
    HOST_LEVEL_AT = 2,
    HOST_TYPE_AT = 4,
    HOST_THREAD_AT = 8,
    HOST_LENGTH_AT = 12,
    HOST_TIME_AT = 16
};
enum { API_END_AT = 24, API_ITEM_AT = 32 };
enum { LEVEL_HCCL = 5500, LEVEL_AICPU = 6000, LEVEL_NODE = 10000, LEVEL_MODEL = 15000, LEVEL_TX = 20500 };

/* What npuprof adds to a capture. The vendor's parser ignores these files. */
#define COLLECTOR_FILE "collector.json"
#define CLOCK_PAIRS_FILE "clock_pairs"
#define ZSTD_SUFFIX ".zst"
#define DONE_SUFFIX ".done"
enum { COLLECTOR_FORMAT = 1 };

#endif
