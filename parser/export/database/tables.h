/* The parts of the vendor's schema. Each adds the tables of one subject. */
#ifndef PARSER_EXPORT_DATABASE_TABLES_H
#define PARSER_EXPORT_DATABASE_TABLES_H

#include "parser/export/database/schema.h"

void add_enum_tables(struct database *database);
void add_task_tables(struct database *database, const struct model *model);
void add_memory_tables(struct database *database, const struct model *model);
void add_sample_tables(struct database *database, const struct model *model);
void add_offload_tables(struct database *database, const struct model *model);

/* The number that the lookup tables have for whatever they do not list. */
enum { ENUM_OTHER = UINT16_MAX };

#endif
