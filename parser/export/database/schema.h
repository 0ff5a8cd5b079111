/* A model as the vendor's msprof_*.db, which frameworks extend with tables of their own. */
#ifndef PARSER_EXPORT_DATABASE_SCHEMA_H
#define PARSER_EXPORT_DATABASE_SCHEMA_H

#include "parser/export/database/database.h"
#include "parser/model/model.h"

/* The columns of the tables that a framework adds rows to, for database_table. */
#define META_DATA_COLUMNS COLUMN("name", TEXT), COLUMN("value", TEXT)
#define HOST_INFO_COLUMNS COLUMN("hostUid", TEXT), COLUMN("hostName", TEXT)
#define ENUM_COLUMNS KEY_COLUMN("id"), COLUMN("name", TEXT) /* ENUM_API_TYPE and its like */
#define RANK_DEVICE_MAP_COLUMNS COLUMN("rankId", ID), COLUMN("deviceId", ID)

/* Adds every table of the model. The outputs' strings must be the model's. `rank` is -1 if unknown. */
void database_add_model(struct database *database, const struct model *model, int64_t rank);

/* Lets the progress show how far database_add_model has come, which may already be running on another thread. */
void database_take_progress(const struct model *model);

static inline struct cell global_tid(uint64_t pid, uint32_t thread)
{
    return SQL_INTEGER(pid << 32 | thread);
}

#endif
