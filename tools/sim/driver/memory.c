/* Device memory, for CANN's runtime. It is the host's memory, with a list of which blocks belong to which device. */
#include <stdlib.h>
#include <sys/mman.h>

#include "tools/sim/driver/scheduler.h"

enum { PAGE_BYTES = 4096 };
/* What drvMemGetAttribute says of an address. */
enum { PINNED_ON_HOST = 0x8, ON_DEVICE = 0x10, NOT_THE_DRIVERS = 0x80 };

struct block {
    struct block *next;
    char *start;
    uint64_t bytes;
    uint32_t kind, device;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct block *blocks;

/* Returns the link to the block that holds an address, or to the list's end. */
static struct block **link_to(const void *address)
{
    struct block **link = &blocks;
    while (*link && (uintptr_t)address - (uintptr_t)(*link)->start >= (*link)->bytes)
        link = &(*link)->next;
    return link;
}

/* Blocks are mapped, so the hundreds of megabytes that the runtime reserves cost nothing until they are touched. */
int halMemAlloc(void **memory, uint64_t bytes, uint64_t flags)
{
    enum { DEVICE_MASK = 0x3FF, PLACE_SHIFT = 10, PLACE_MASK = 0xF, HOST = 2, HOST_SHARED = 6 };
    uint64_t place = flags >> PLACE_SHIFT & PLACE_MASK;
    struct block *block = malloc(sizeof *block);
    if (!block)
        return HAL_NO_MEMORY;
    *block = (struct block){
        .start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
        .bytes = bytes,
        .kind = place == HOST || place == HOST_SHARED ? PINNED_ON_HOST : ON_DEVICE,
        .device = flags & DEVICE_MASK,
    };
    if (block->start == MAP_FAILED) {
        free(block);
        return HAL_NO_MEMORY;
    }
    *memory = block->start;
    pthread_mutex_lock(&lock);
    block->next = blocks;
    blocks = block;
    pthread_mutex_unlock(&lock);
    return HAL_OK;
}

int halMemFree(void *memory)
{
    pthread_mutex_lock(&lock);
    struct block **link = link_to(memory), *block = *link;
    if (block)
        *link = block->next;
    pthread_mutex_unlock(&lock);
    if (!block)
        return HAL_BAD_ARGUMENT;
    munmap(block->start, block->bytes);
    free(block);
    return HAL_OK;
}

int drvMemGetAttribute(const void *address, struct hal_memory_attributes *attributes)
{
    *attributes = (struct hal_memory_attributes){.kind = NOT_THE_DRIVERS, .page_bytes = PAGE_BYTES};
    pthread_mutex_lock(&lock);
    const struct block *block = *link_to(address);
    if (block) {
        attributes->kind = block->kind;
        attributes->device = block->device;
    }
    pthread_mutex_unlock(&lock);
    return HAL_OK;
}

size_t device_bytes_at(const void *address)
{
    pthread_mutex_lock(&lock);
    const struct block *block = *link_to(address);
    size_t bytes = block && block->kind == ON_DEVICE ? (size_t)(block->start + block->bytes - (char *)address) : 0;
    pthread_mutex_unlock(&lock);
    return bytes;
}

/* Serves only the mapping of registers, which nothing here reads. */
int halMemCtl(int32_t command, const void *input, size_t input_bytes, void *output, const size_t *output_bytes)
{
    enum { MAP_REGISTERS = 0, UNMAP_REGISTERS = 1 };
    static char registers[PAGE_BYTES];
    if (command == UNMAP_REGISTERS)
        return HAL_OK;
    if (command != MAP_REGISTERS)
        return HAL_UNSUPPORTED;
    const uint64_t mapping[] = {(uintptr_t)registers, sizeof registers};
    if (!input || !input_bytes || *output_bytes < sizeof mapping)
        return HAL_BAD_ARGUMENT;
    memcpy(output, mapping, sizeof mapping);
    return HAL_OK;
}

int halHostRegister(void *memory, uint64_t bytes, uint32_t flags, uint32_t device, void **mapped)
{
    (void)flags;
    *mapped = memory;
    return bytes && device < settings()->devices ? HAL_OK : HAL_BAD_ARGUMENT;
}

int drvMemAddressTranslate(uint64_t address, uint64_t *physical)
{
    *physical = address;
    return HAL_OK;
}

int drvMemSmmuQuery(uint32_t device, uint32_t *address_space)
{
    *address_space = device + 1;
    return HAL_OK;
}

int drvMemcpy(void *target, size_t room, const void *source, size_t bytes)
{
    if (bytes > room)
        return HAL_BAD_ARGUMENT;
    memmove(target, source, bytes);
    return HAL_OK;
}

int drvMemsetD8(void *target, size_t room, uint8_t value, size_t bytes)
{
    if (bytes > room)
        return HAL_BAD_ARGUMENT;
    memset(target, value, bytes);
    return HAL_OK;
}

int drvDeviceGetTransWay(const void *source, const void *target, uint8_t *way)
{
    enum { BY_SDMA = 0 };
    *way = BY_SDMA;
    return device_bytes_at(source) && device_bytes_at(target) ? HAL_OK : HAL_BAD_ARGUMENT;
}

/* The runtime puts `source` into the queue entry, where the real driver has the address of its DMA descriptors. */
int drvMemConvertAddr(const void *source, void *target, uint32_t bytes, struct hal_dma *dma)
{
    struct copy *descriptor = malloc(sizeof *descriptor);
    if (!descriptor)
        return HAL_NO_MEMORY;
    *descriptor = (struct copy){.source = source, .target = target, .bytes = bytes};
    *dma = (struct hal_dma){.source = descriptor, .descriptors = 1, .owner = descriptor, .bytes = bytes};
    return HAL_OK;
}

int drvMemDestroyAddr(struct hal_dma *dma)
{
    free(dma->owner);
    dma->owner = NULL;
    return HAL_OK;
}

int halMemDestroyAddrBatch(struct hal_dma **list, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        drvMemDestroyAddr(list[i]);
    return HAL_OK;
}
