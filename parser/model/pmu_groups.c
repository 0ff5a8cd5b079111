#include "parser/model/pmu_groups.h"

/* clang-format off */
#define PIPE(name, on, ...) {name, PMU_TIME, on, {__VA_ARGS__}}
#define RATIO(name, on, ...) {name, PMU_RATIO, on, {__VA_ARGS__}}
#define AMOUNT(name, on, ...) {name, PMU_AMOUNT, on, {__VA_ARGS__}}
#define KILOBYTES(name, ...) {name, PMU_KILOBYTES, ON_BOTH, {__VA_ARGS__}}
#define QUOTIENT(name, on, above, below) {name, PMU_QUOTIENT, on, {ONE(above), ONE(below)}}
/* The weight is the bits that one event moves. */
#define BANDWIDTH(name, on, event, bits) {name, PMU_BANDWIDTH, on, {TIMES(event, bits)}}
#define ABSENT(name) {name, PMU_UNAVAILABLE, ON_BOTH, {{0}}}
#define TIMES(event, weight) {event, weight, false}
#define ONE(event) TIMES(event, 1)
#define END {0}

#define OTHER_PIPES \
    PIPE("mac", ON_CUBE, ONE(0xa)), PIPE("scalar", ON_BOTH, ONE(0x9)), PIPE("mte1", ON_CUBE, ONE(0xb)), \
    PIPE("mte2", ON_BOTH, ONE(0xc)), PIPE("mte3", ON_BOTH, ONE(0xd)), QUOTIENT("icache_miss_rate", ON_BOTH, 0x55, 0x54)
static const struct metric pipes[] = {PIPE("vec", ON_VECTOR, ONE(0x8)), OTHER_PIPES, END};
static const struct metric pipes_310b[] = {ABSENT("vec_time"), ABSENT("vec_ratio"), OTHER_PIPES, END};
static const struct metric cube_pipes[] = {
    PIPE("mac", ON_CUBE, ONE(0x416), ONE(0x417)), PIPE("scalar", ON_BOTH, ONE(0x9)), PIPE("mte1", ON_CUBE, ONE(0x302)),
    PIPE("mte2", ON_BOTH, ONE(0xc)), PIPE("fixpipe", ON_CUBE, ONE(0x303)),
    QUOTIENT("icache_miss_rate", ON_BOTH, 0x55, 0x54), END};
static const struct metric executing_pipes[] = {
    PIPE("vec_exe", ON_BOTH, ONE(0x12c)), PIPE("mac_exe", ON_BOTH, ONE(0x49), ONE(0x4a)),
    PIPE("scalar_exe", ON_BOTH, ONE(0x9)), PIPE("mte1_exe", ON_BOTH, ONE(0x302)), PIPE("mte2_exe", ON_BOTH, ONE(0xc)),
    PIPE("mte3_exe", ON_BOTH, ONE(0xd)), PIPE("fixpipe_exe", ON_BOTH, ONE(0x303)), END};
static const struct metric pipes_950[] = {
    PIPE("vec", ON_VECTOR, ONE(0x501)), PIPE("mac", ON_CUBE, ONE(0x301)), PIPE("scalar", ON_BOTH, ONE(0x1)),
    PIPE("mte1", ON_CUBE, ONE(0x701)), PIPE("mte2", ON_BOTH, ONE(0x202)), PIPE("mte3", ON_BOTH, ONE(0x203)),
    PIPE("fixpipe", ON_CUBE, ONE(0x714)), QUOTIENT("icache_miss_rate", ON_BOTH, 0x35, 0x34), END};

#define MAC_RATIOS(fp16, int8) RATIO("mac_fp16_ratio", ON_CUBE, ONE(fp16)), RATIO("mac_int8_ratio", ON_CUBE, ONE(int8))
#define CUBE_FOPS(fp16, int8) AMOUNT("cube_fops", ON_CUBE, TIMES(fp16, 8192), TIMES(int8, 16384))
#define VECTOR_RATIOS \
    RATIO("vec_fp32_ratio", ON_VECTOR, ONE(0x4b)), RATIO("vec_fp16_ratio", ON_VECTOR, ONE(0x4c), ONE(0x4d)), \
    RATIO("vec_int32_ratio", ON_VECTOR, ONE(0x4e)), RATIO("vec_misc_ratio", ON_VECTOR, ONE(0x4f))
#define VECTOR_FOPS(int32, misc) \
    AMOUNT("vector_fops", ON_VECTOR, TIMES(0x4b, 64), TIMES(0x4c, 128), TIMES(0x4d, 64), TIMES(0x4e, int32), TIMES(0x4f, misc))
static const struct metric arithmetic[] = {
    MAC_RATIOS(0x49, 0x4a), VECTOR_RATIOS, CUBE_FOPS(0x49, 0x4a), VECTOR_FOPS(64, 32), END};
static const struct metric arithmetic_310p[] = {
    MAC_RATIOS(0x49, 0x4a), VECTOR_RATIOS, CUBE_FOPS(0x49, 0x4a), VECTOR_FOPS(16, 16), END};
static const struct metric arithmetic_310b[] = {
    MAC_RATIOS(0x49, 0x4a), ABSENT("vec_fp32_ratio"), ABSENT("vec_fp16_ratio"), ABSENT("vec_int32_ratio"),
    ABSENT("vec_misc_ratio"), CUBE_FOPS(0x49, 0x4a), VECTOR_FOPS(64, 32), END};
static const struct metric arithmetic_950[] = {MAC_RATIOS(0x323, 0x324), CUBE_FOPS(0x323, 0x324), END};

#define UB BANDWIDTH("ub_read_bw", ON_VECTOR, 0x15, 1024), BANDWIDTH("ub_write_bw", ON_VECTOR, 0x16, 1024)
#define L1(read, write, write_bits) \
    BANDWIDTH("l1_read_bw", ON_CUBE, read, 4096), BANDWIDTH("l1_write_bw", ON_CUBE, write, write_bits)
#define MAIN(read, write) BANDWIDTH("main_mem_read_bw", ON_BOTH, read, 64), BANDWIDTH("main_mem_write_bw", ON_BOTH, write, 64)
static const struct metric memory_hwts[] = {UB, L1(0x31, 0x32, 2048), MAIN(0x12, 0x13), END};
static const struct metric memory_910b[] = {
    UB, L1(0x31, 0x32, 1024), MAIN(0x12, 0x13),
    BANDWIDTH("l2_read_bw", ON_BOTH, 0xf, 2048), BANDWIDTH("l2_write_bw", ON_BOTH, 0x10, 2048), END};
static const struct metric memory_310b[] = {
    ABSENT("ub_read_bw"), ABSENT("ub_write_bw"), L1(0x31, 0x32, 2048), MAIN(0x12, 0x13),
    BANDWIDTH("l2_read_bw", ON_BOTH, 0xf, 2048), ABSENT("l2_write_bw"), END};
/*
 * In August 2026 the vendor's collector changed the two events of main memory. Its note on that change (hicann/runtime
 * fd687e4b5) gives the new ones 16 times the weight; the parser that goes with them was not available.
 */
#define MAIN_950(name, older, newer) {name, PMU_BANDWIDTH, ON_BOTH, {{older, 64, true}, {newer, 1024, true}}}
static const struct metric memory_950[] = {
    {"ub_read_bw", PMU_BANDWIDTH, ON_VECTOR, {TIMES(0x56f, 1024), {0x571, 256, true}}},
    BANDWIDTH("ub_write_bw", ON_VECTOR, 0x570, 1024), L1(0x707, 0x709, 2048),
    MAIN_950("main_mem_read_bw", 0x400, 0x422), MAIN_950("main_mem_write_bw", 0x401, 0x423), END};

#define L0AB(a_read, a_write, b_read, b_write, b_read_bits) \
    BANDWIDTH("l0a_read_bw", ON_CUBE, a_read, 4096), BANDWIDTH("l0a_write_bw", ON_CUBE, a_write, 4096), \
    BANDWIDTH("l0b_read_bw", ON_CUBE, b_read, b_read_bits), BANDWIDTH("l0b_write_bw", ON_CUBE, b_write, 2048)
#define L0C_CUBE(read, write, bits) \
    BANDWIDTH("l0c_read_bw_cube", ON_CUBE, read, bits), BANDWIDTH("l0c_write_bw_cube", ON_CUBE, write, bits)
#define L0C_READ(event) BANDWIDTH("l0c_read_bw", ON_VECTOR, event, 2048)
#define L0C_WRITE BANDWIDTH("l0c_write_bw", ON_VECTOR, 0x29, 2048)
static const struct metric l0_hwts[] = {
    L0AB(0x1b, 0x1c, 0x21, 0x22, 2048), L0C_READ(0x27), L0C_WRITE, L0C_CUBE(0x28, 0x2a, 2048), END};
static const struct metric l0_910b[] = {
    L0AB(0x1b, 0x1c, 0x21, 0x22, 4096), L0C_READ(0x27), L0C_WRITE, L0C_CUBE(0x28, 0x2a, 8192), END};
static const struct metric l0_310b[] = {
    L0AB(0x1b, 0x1c, 0x21, 0x22, 2048), L0C_READ(0x27), ABSENT("l0c_write_bw"), L0C_CUBE(0x28, 0x2a, 2048), END};
static const struct metric l0_950[] = {
    L0AB(0x304, 0x703, 0x306, 0x705, 2048), L0C_READ(0x712), L0C_CUBE(0x30a, 0x308, 2048), END};

#define UB_VECTOR(read, write) \
    BANDWIDTH("ub_read_bw_vector", ON_VECTOR, read, 256), BANDWIDTH("ub_write_bw_vector", ON_VECTOR, write, 256)
#define UB_SCALAR(read, write) \
    BANDWIDTH("ub_read_bw_scalar", ON_BOTH, read, 128), BANDWIDTH("ub_write_bw_scalar", ON_BOTH, write, 128)
static const struct metric ub[] = {UB_VECTOR(0x43, 0x44), UB_SCALAR(0x37, 0x38), END};
static const struct metric ub_310b[] = {
    {"ub_read_bw_vector", PMU_BANDWIDTH, ON_VECTOR, {TIMES(0x17f, 256), TIMES(0x180, 256)}},
    BANDWIDTH("ub_write_bw_vector", ON_VECTOR, 0x191, 256), UB_SCALAR(0x37, 0x38), END};
static const struct metric ub_950[] = {
    UB_VECTOR(0x571, 0x572), UB_SCALAR(0x3, 0x5), BANDWIDTH("fixp2ub_write_bw", ON_BOTH, 0x70c, 2048), END};

static const struct metric conflicts[] = {
    RATIO("vec_bankgroup_cflt_ratio", ON_VECTOR, ONE(0x64)), RATIO("vec_bank_cflt_ratio", ON_VECTOR, ONE(0x65)),
    RATIO("vec_resc_cflt_ratio", ON_VECTOR, ONE(0x66)), END};
static const struct metric conflicts_310b[] = {
    ABSENT("vec_bankgroup_cflt_ratio"), ABSENT("vec_bank_cflt_ratio"), ABSENT("vec_resc_cflt_ratio"), END};
static const struct metric conflicts_950[] = {
    RATIO("vec_bank_cflt_ratio", ON_VECTOR, ONE(0x540), ONE(0x556)),
    QUOTIENT("vec_resc_cflt_ratio", ON_VECTOR, 0x528, 0x502), END};

#define COUNT(name, event) AMOUNT(name, ON_BOTH, ONE(event))
static const struct metric l2[] = {
    COUNT("write_cache_hit", 0x500), COUNT("write_cache_miss_allocate", 0x502), COUNT("r0_read_cache_hit", 0x504),
    COUNT("r0_read_cache_miss_allocate", 0x506), COUNT("r1_read_cache_hit", 0x508),
    COUNT("r1_read_cache_miss_allocate", 0x50a), END};
static const struct metric l2_950[] = {
    COUNT("read_local_l2_hit", 0x424), COUNT("read_local_l2_miss", 0x425), COUNT("read_local_l2_victim", 0x426),
    COUNT("write_local_l2_hit", 0x42a), COUNT("write_local_l2_miss", 0x42b), COUNT("write_local_l2_victim", 0x42c), END};

static const struct metric access[] = {
    KILOBYTES("read_main_memory_datas", TIMES(0x50d, 0.125), TIMES(0x50e, 0.125)),
    KILOBYTES("write_main_memory_datas", TIMES(0x50c, 0.125)),
    KILOBYTES("GM_to_L1_datas", TIMES(0x32, 0.25), TIMES(0x206, -0.25)), KILOBYTES("L0C_to_L1_datas", TIMES(0x206, 0.125)),
    KILOBYTES("L0C_to_GM_datas", TIMES(0x20c, 0.125), TIMES(0x206, -0.125)),
    KILOBYTES("GM_to_UB_datas", TIMES(0x3e, 0.125)), KILOBYTES("UB_to_GM_datas", TIMES(0x3d, 0.125)), END};

static const struct {
    const char *name;
    const struct metric *of[PMU_FAMILY_COUNT];
} groups[] = {
    /*                              910          310P             910B         310B             950 */
    {"PipeUtilization",            {pipes,       pipes,           pipes,       pipes_310b,      pipes_950}},
    {"PipeUtilizationExct",        {NULL,        NULL,            cube_pipes,  cube_pipes,      pipes_950}},
    {"PipelineExecuteUtilization", {NULL,        NULL,            NULL,        executing_pipes, NULL}},
    {"ArithmeticUtilization",      {arithmetic,  arithmetic_310p, arithmetic,  arithmetic_310b, arithmetic_950}},
    {"Memory",                     {memory_hwts, memory_hwts,     memory_910b, memory_310b,     memory_950}},
    {"MemoryL0",                   {l0_hwts,     l0_hwts,         l0_910b,     l0_310b,         l0_950}},
    {"MemoryUB",                   {ub,          ub,              ub,          ub_310b,         ub_950}},
    {"ResourceConflictRatio",      {conflicts,   conflicts,       conflicts,   conflicts_310b,  conflicts_950}},
    {"L2Cache",                    {NULL,        NULL,            l2,          l2,              l2_950}},
    {"MemoryAccess",               {NULL,        NULL,            access,      NULL,            NULL}},
};
/* clang-format on */

const struct metric *metric_group(enum pmu_family family, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (strcmp(groups[i].name, name) == 0)
            return groups[i].of[family];
    return NULL;
}
