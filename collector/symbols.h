/* The dynamic symbols of a loaded library: the table in which the loader looks names up. */
#ifndef COLLECTOR_SYMBOLS_H
#define COLLECTOR_SYMBOLS_H

#include <link.h>
#include <stdbool.h>

struct symbols {
    Elf64_Addr base; /* a symbol's address is this plus its value */
    Elf64_Sym *table;
    size_t count;
    const char *names;
    Elf64_Dyn *table_entry; /* of the dynamic section, through which the loader finds the table */
};

/* `base` and `dynamic` are those of the library's link map. A library without a table has no symbols. */
struct symbols symbols_of(Elf64_Addr base, Elf64_Dyn *dynamic);
/* Of a library that dl_iterate_phdr has given. */
const Elf64_Phdr *library_segment(const struct dl_phdr_info *library, Elf64_Word type);
Elf64_Dyn *library_dynamic_section(const struct dl_phdr_info *library);
/* The name of the function that the library defines at this index, or NULL if the symbol is anything else. */
const char *symbols_function_name(const struct symbols *symbols, size_t index);
/* The address of a function that the library itself defines, or 0. */
Elf64_Addr symbols_find_function(const struct symbols *symbols, const char *name);

#endif
