#include "collector/symbols.h"

#include "common/bytes.h"

const Elf64_Phdr *library_segment(const struct dl_phdr_info *library, Elf64_Word type)
{
    for (size_t i = 0; i < library->dlpi_phnum; i++)
        if (library->dlpi_phdr[i].p_type == type)
            return &library->dlpi_phdr[i];
    return NULL;
}

Elf64_Dyn *library_dynamic_section(const struct dl_phdr_info *library)
{
    const Elf64_Phdr *segment = library_segment(library, PT_DYNAMIC);
    if (!segment)
        return NULL;
    return (Elf64_Dyn *)(library->dlpi_addr + segment->p_vaddr); /* NOLINT(performance-no-int-to-ptr) */
}

static Elf64_Dyn *find_entry(Elf64_Dyn *dynamic, Elf64_Sxword tag)
{
    for (Elf64_Dyn *entry = dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry;
    return NULL;
}

static void *address_in(const Elf64_Dyn *entry, Elf64_Addr offset)
{
    return (void *)(entry->d_un.d_ptr + offset); /* NOLINT(performance-no-int-to-ptr) */
}

/* A GNU hash table states no count. The last symbol ends the chain that begins last, and a chain's end has bit 0. */
static size_t count_by_gnu_hash(const uint32_t *hash)
{
    enum { BUCKET_COUNT, FIRST_HASHED, FILTER_WORDS, HEADER_WORDS = 4 };
    const uint32_t *buckets = hash + HEADER_WORDS + 2 * (size_t)hash[FILTER_WORDS];
    const uint32_t *chains = buckets + hash[BUCKET_COUNT];
    uint32_t last = 0;
    for (uint32_t i = 0; i < hash[BUCKET_COUNT]; i++)
        last = MAX(last, buckets[i]);
    if (last < hash[FIRST_HASHED])
        return hash[FIRST_HASHED];
    while (!(chains[last - hash[FIRST_HASHED]] & 1))
        last++;
    return last + 1;
}

/* The older kind of hash table has a chain entry for each symbol. */
static size_t count_by_hash(const uint32_t *hash)
{
    enum { CHAIN_COUNT = 1 };
    return hash[CHAIN_COUNT];
}

struct symbols symbols_of(Elf64_Addr base, Elf64_Dyn *dynamic)
{
    Elf64_Dyn *table = find_entry(dynamic, DT_SYMTAB);
    const Elf64_Dyn *names = find_entry(dynamic, DT_STRTAB);
    const Elf64_Dyn *gnu_hash = find_entry(dynamic, DT_GNU_HASH);
    const Elf64_Dyn *hash = find_entry(dynamic, DT_HASH);
    if (!table || !names)
        return (struct symbols){0};
    /* glibc has added the base to these addresses, unless the dynamic section is read-only. */
    Elf64_Addr offset = names->d_un.d_ptr < base ? base : 0;
    struct symbols symbols = {
        .base = base,
        .table = address_in(table, offset),
        .names = address_in(names, offset),
        .table_entry = table,
    };
    if (gnu_hash)
        symbols.count = count_by_gnu_hash(address_in(gnu_hash, offset));
    else if (hash)
        symbols.count = count_by_hash(address_in(hash, offset));
    return symbols;
}

const char *symbols_function_name(const struct symbols *symbols, size_t index)
{
    const Elf64_Sym *symbol = &symbols->table[index];
    if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC)
        return NULL;
    return symbols->names + symbol->st_name;
}

Elf64_Addr symbols_find_function(const struct symbols *symbols, const char *name)
{
    for (size_t i = 0; i < symbols->count; i++) {
        const char *defined = symbols_function_name(symbols, i);
        if (defined && strcmp(defined, name) == 0)
            return symbols->base + symbols->table[i].st_value;
    }
    return 0;
}
