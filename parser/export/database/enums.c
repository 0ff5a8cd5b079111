/* The lookup tables, which name the numbers that the other tables hold. */
#include "parser/decode/names.h"
#include "parser/export/database/tables.h"

/* Every named number of a record's field is below this. */
enum { LISTED_NUMBERS = 256 };

static void add_name(struct database *database, const char *table, uint32_t number, const char *name)
{
    if (name)
        database_row(database_table(database, table, ENUM_COLUMNS), SQL_INTEGER(number), SQL_TEXT(name));
}

static void add_hccl_list(struct database *database, const char *table, enum hccl_list list)
{
    for (uint32_t number = 0; number < LISTED_NUMBERS; number++)
        add_name(database, table, number, hccl_name(list, number));
    add_name(database, table, HCCL_ABSENT, "N/A");
    add_name(database, table, ENUM_OTHER, "INVALID_TYPE");
}

void add_enum_tables(struct database *database)
{
    static const uint32_t levels[] = {5000, 5500, 10000, 15000, 20000};
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        add_name(database, "ENUM_API_TYPE", levels[i], level_name(levels[i]));

    static const char *const overlaps[OVERLAP_KINDS] = {"COMPUTE", "COMMUNICATION", "COMM_NOT_OVERLAP_COMP", "FREE"};
    for (uint32_t kind = 0; kind < OVERLAP_KINDS; kind++)
        add_name(database, "ENUM_OVERLAP_ANALYSIS_TYPE", kind, overlaps[kind]);
    add_name(database, "ENUM_OVERLAP_ANALYSIS_TYPE", ENUM_OTHER, "RESERVE");

    for (uint32_t number = 0; number < LISTED_NUMBERS; number++)
        add_name(database, "ENUM_MEMCPY_OPERATION", number, copy_direction_name(number));
    add_name(database, "ENUM_MEMCPY_OPERATION", ENUM_OTHER, "other");

    for (uint32_t type = 0; type < MARK_TYPES; type++)
        add_name(database, "ENUM_MSTX_EVENT_TYPE", type, mark_type_name(type));
    for (uint32_t module = 0; module < MEMORY_MODULES; module++)
        add_name(database, "ENUM_MODULE", module, memory_module_name(module));

    add_hccl_list(database, "ENUM_HCCL_DATA_TYPE", HCCL_DATA_TYPE);
    add_hccl_list(database, "ENUM_HCCL_LINK_TYPE", HCCL_LINK_TYPE);
    add_hccl_list(database, "ENUM_HCCL_TRANSPORT_TYPE", HCCL_TRANSPORT_TYPE);
    add_hccl_list(database, "ENUM_HCCL_RDMA_TYPE", HCCL_RDMA_TYPE);
}
