#include "tests/cann/kernels.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>

#include "tests/cann/acl.h"

enum { TEXT = 1, SYMBOLS, STRINGS, SECTIONS, NAME_BYTES = 128, IMAGE_LIMIT = 64 };

/* The smallest ELF object in which the runtime finds a kernel. */
struct image {
    Elf64_Ehdr header;
    char text[NAME_BYTES];
    Elf64_Sym symbols[2];
    char strings[NAME_BYTES];
    Elf64_Shdr sections[SECTIONS];
};

static void describe(struct image *image, const char *name)
{
    image->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_EXEC,
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(struct image, sections),
        .e_ehsize = sizeof image->header,
        .e_shentsize = sizeof *image->sections,
        .e_shnum = SECTIONS,
        .e_shstrndx = STRINGS,
    };
    snprintf(image->text, sizeof image->text, "%s", name);
    snprintf(image->strings + 1, sizeof image->strings - 1, "%s", name);
    image->symbols[1] = (Elf64_Sym){
        .st_name = 1, .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), .st_shndx = TEXT, .st_size = NAME_BYTES};
    image->sections[TEXT] = (Elf64_Shdr){.sh_type = SHT_PROGBITS,
                                         .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                                         .sh_offset = offsetof(struct image, text),
                                         .sh_size = sizeof image->text};
    image->sections[SYMBOLS] = (Elf64_Shdr){.sh_type = SHT_SYMTAB,
                                            .sh_offset = offsetof(struct image, symbols),
                                            .sh_size = sizeof image->symbols,
                                            .sh_link = STRINGS,
                                            .sh_entsize = sizeof *image->symbols};
    image->sections[STRINGS] = (Elf64_Shdr){
        .sh_type = SHT_STRTAB, .sh_offset = offsetof(struct image, strings), .sh_size = sizeof image->strings};
}

int load_kernel(const char *name, bool on_vector_cores, void **function)
{
    enum { FOR_ANY_CORE = 0x43554245, FOR_VECTOR_CORES = 0x41415246 };
    /* The runtime reads an image until its last use. */
    static struct image images[IMAGE_LIMIT];
    static size_t count;
    if (count == IMAGE_LIMIT)
        return -1;
    struct image *image = &images[count++];
    describe(image, name);
    struct acl_load_option magic = {.kind = OPTION_MAGIC, .value = {on_vector_cores ? FOR_VECTOR_CORES : FOR_ANY_CORE}};
    void *binary;
    int result = aclrtBinaryLoadFromData(image, sizeof *image, &(struct acl_load_options){&magic, 1}, &binary);
    return result ? result : aclrtBinaryGetFunction(binary, name, function);
}
