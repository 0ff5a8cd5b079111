/*
 * Coming first in the search order gives the collector every caller that is linked to libprofapi.so. But HCCL, DVM and
 * mspti open that library themselves, and look functions up on its handle. There they would find the vendor's own,
 * which were never initialised and refuse every record, and HCCL then fails the collective.
 *
 * So the loader gets a copy of that library's symbol table, in which the functions that we have are ours. No code is
 * changed, and a function that we lack stays the vendor's. Taking the library's soname instead would miss those who
 * open it by path, and would keep a CANN with one new function from starting.
 *
 * This runs before constructors, the C library's and a sanitizer's included, so it uses neither the heap nor stdio.
 */
#include "collector/abi/redirect.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "collector/abi/abi.h"
#include "collector/symbols.h"
#include "common/cann.h"

/* Every release has this function, so it shows whether a table is ours already. */
#define FIRST_CALL "MsprofRegisterCallback"

struct search {
    struct symbols ours; /* empty until the list of libraries has reached the collector */
    const char *failed;
};

/* After relocation the loader protects the whole pages of the RELRO segment, in which the dynamic section lies. */
static bool is_read_only(const struct dl_phdr_info *library, Elf64_Addr page, size_t page_bytes)
{
    const Elf64_Phdr *relro = library_segment(library, PT_GNU_RELRO);
    if (!(library_segment(library, PT_DYNAMIC)->p_flags & PF_W))
        return true;
    if (!relro)
        return false;
    Elf64_Addr start = library->dlpi_addr + relro->p_vaddr;
    return page + page_bytes > start && page + page_bytes <= start + relro->p_memsz;
}

/* One store changes the table, so a lookup on another thread sees either the old one or the new one. */
static bool install_table(const struct dl_phdr_info *library, const struct symbols *theirs, const Elf64_Sym *table)
{
    Elf64_Addr *pointer = &theirs->table_entry->d_un.d_ptr;
    size_t page_bytes = getauxval(AT_PAGESZ);
    char *page = (char *)pointer - (Elf64_Addr)pointer % page_bytes;
    bool was_read_only = is_read_only(library, (Elf64_Addr)page, page_bytes);
    if (was_read_only && mprotect(page, page_bytes, PROT_READ | PROT_WRITE))
        return false;
    __atomic_store_n(pointer, *pointer + ((Elf64_Addr)table - (Elf64_Addr)theirs->table), __ATOMIC_RELEASE);
    if (was_read_only)
        mprotect(page, page_bytes, PROT_READ);
    return true;
}

static bool redirect(const struct dl_phdr_info *library, const struct symbols *ours)
{
    struct symbols theirs = symbols_of(library->dlpi_addr, library_dynamic_section(library));
    Elf64_Addr first_call = symbols_find_function(&theirs, FIRST_CALL);
    if (!first_call || first_call == symbols_find_function(ours, FIRST_CALL))
        return true;
    size_t table_bytes = theirs.count * sizeof *theirs.table;
    Elf64_Sym *table = mmap(NULL, table_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (table == MAP_FAILED)
        return false;
    for (size_t i = 0; i < theirs.count; i++) {
        const char *name = symbols_function_name(&theirs, i);
        Elf64_Addr function = name ? symbols_find_function(ours, name) : 0;
        table[i] = theirs.table[i];
        /* The loader adds the base again. The difference may wrap around, and then so does that sum. */
        if (function)
            table[i].st_value = function - theirs.base;
    }
    if (install_table(library, &theirs, table))
        return true;
    munmap(table, table_bytes);
    return false;
}

static bool is_profapi(const char *path)
{
    const char *slash = strrchr(path, '/');
    return strcmp(slash ? slash + 1 : path, PROFAPI_LIBRARY) == 0;
}

/* A libprofapi.so that was loaded before the collector has CANN's linked callers, so it must keep the others too. */
static int visit_library(struct dl_phdr_info *library, size_t size, void *context)
{
    struct search *search = context;
    if (library_dynamic_section(library) == _DYNAMIC)
        search->ours = symbols_of(library->dlpi_addr, _DYNAMIC);
    else if (search->ours.count && is_profapi(library->dlpi_name) && !redirect(library, &search->ours))
        search->failed = library->dlpi_name;
    return 0;
}

static const char *redirect_loaded_libraries(void)
{
    struct search search = {0};
    dl_iterate_phdr(visit_library, &search);
    return search.failed;
}

/*
 * The start-up code of every shared library calls this function if anyone defines it; it is there for gprof. It is the
 * one moment after libprofapi.so is relocated and before anyone can look a function up in it.
 */
EXPORT void __gmon_start__(void) /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
{
    redirect_loaded_libraries();
}

const char *redirect_profapi(void)
{
    /* Opening it waits for another thread that is still loading it. */
    void *library = dlopen(PROFAPI_LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return NULL;
    const char *failed = redirect_loaded_libraries();
    dlclose(library);
    return failed;
}
