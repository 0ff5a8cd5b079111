#include "channels/hbm_maker.h"

#include <dlfcn.h>
#include <stdatomic.h>

#include "channels/descriptors.h"
#include "channels/driver.h"
#include "channels/threads.h"

/*
 * The documented way is libdcmi.so, whose initialisation makes lock folders and scans every board. That does not belong
 * in an application, so we make the one call that libdcmi.so would end in.
 */
#define MANAGEMENT_LIBRARY "libdrvdsmi_host.so"
typedef int32_t maker_query(uint32_t device, uint32_t *code);

static maker_query *query_maker;
static struct answer {
    atomic_bool is_asked;
    _Atomic uint32_t maker;
} answers[DEVICE_LIMIT];

static void open_library(void *unused)
{
    (void)unused;
    const struct path *folder = &driver_get(NULL)->folder;
    struct path path;
    struct error ignored;
    if (!*folder->text || path_format(&path, &ignored, "%s/" MANAGEMENT_LIBRARY, folder->text))
        return;
    void *library = dlopen(path.text, RTLD_LAZY | RTLD_NODELETE);
    if (library)
        query_maker = (maker_query *)dlsym(library, "dsmi_get_hbm_manufacturer_id");
}

/* The loader opens files. The library itself opens none before its first call, which needs the application's table. */
static void load_library(void)
{
    run_with_own_descriptors(open_library, NULL);
}

static void *ask(void *argument)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct answer *answer = argument;
    pthread_once(&once, load_library);
    /* The maker is the low byte of the code, whose other bytes check it. */
    uint32_t code = 0;
    if (query_maker && query_maker((uint32_t)(answer - answers), &code) == 0)
        answer->maker = (uint8_t)code;
    return NULL;
}

void hbm_maker_ask(uint32_t device)
{
    struct error ignored;
    if (!atomic_exchange(&answers[device].is_asked, true))
        thread_start("npuprof-hbm", ask, &answers[device], &ignored);
}

uint32_t hbm_maker(uint32_t device)
{
    return answers[device].maker;
}
