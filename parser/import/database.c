#include "parser/import/readers.h"
int read_database(struct import *import, const char *path)
{
    return error_set(import->error, "%s: databases are not read", path);
}
