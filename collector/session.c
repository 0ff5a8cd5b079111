#include "collector/session.h"

#include <stdlib.h>

#include "channels/drain.h"
#include "collector/exporter.h"
#include "collector/marks.h"
#include "collector/names.h"
#include "collector/queues.h"
#include "collector/recording.h"
#include "common/bytes.h"

/* Longer than a start or a stop can take, with a stalled disk and a lost device. */
#define TURN_PATIENCE_NS (4 * PATIENCE_NS)

static struct {
    pthread_mutex_t lock;
    pthread_cond_t turn_free;
    bool turn_taken;
    char operator_types[LIST_TEXT_BYTES];

    _Atomic uint64_t open_devices;
    atomic_bool engaged, inert, exited, out_of_step, active;
    const char *_Atomic folder;

    /* For the holder of the turn. */
    struct running {
        struct recording *recording;
        uint64_t devices;
        bool is_new, is_ending;
        struct path folder;
    } captures[CAPTURE_SLOTS];
    const struct npu_model *chip;
    bool ends_at_exit;
} session = {.lock = PTHREAD_MUTEX_INITIALIZER};

static FAST_THREAD_LOCAL bool has_turn;

static void before_fork(void)
{
    components_lock();
    names_lock();
}

static void after_fork(void)
{
    names_unlock();
    components_unlock();
}

/* A launcher that has only loaded CANN's libraries can fork workers that are profiled. */
static void in_child(void)
{
    after_fork();
    session.inert = session.engaged;
    session.active = false;
    queues_intake = INTAKE_CLOSED;
}

static void intern_name(const char *name, size_t length)
{
    names_intern(name, length);
}

static void set_up(void)
{
    condition_init(&session.turn_free);
    drain_name_handler = intern_name;
    pthread_atfork(before_fork, after_fork, in_child);
}

bool session_is_inert(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    return session.inert;
}

bool session_has_exited(void)
{
    return session.exited;
}

static uint64_t wanted_devices(const struct running *capture)
{
    return capture->recording && !capture->is_ending ? capture->devices & session.open_devices : 0;
}

/* The settings of the capture that was asked for most directly. */
static const struct running *foremost(void)
{
    for (size_t i = CAPTURE_SLOTS; i-- > 0;)
        if (session.captures[i].recording && !session.captures[i].is_ending)
            return &session.captures[i];
    return NULL;
}

/* What the calls that take no turn need to know. */
static void publish(void)
{
    const struct running *front = foremost();
    const struct options *marking = NULL;
    size_t pool_bytes = 0;
    for (const struct running *capture = session.captures; capture < session.captures + CAPTURE_SLOTS; capture++) {
        if (capture->recording && !capture->is_ending && capture->recording->options.msproftx)
            marking = &capture->recording->options;
        if (capture->recording)
            pool_bytes = MAX(pool_bytes, capture->recording->options.buffer_mb << 20);
    }
    pool_set_limit(pool_bytes);
    marks_configure(marking);
    session.active = front;
    session.folder = front && front->recording->writer ? front->folder.text : NULL;
    pthread_mutex_lock(&session.lock);
    memcpy(session.operator_types, front ? front->recording->options.operator_types : (char[LIST_TEXT_BYTES]){""},
           LIST_TEXT_BYTES);
    pthread_mutex_unlock(&session.lock);
}

/* Components stop before their channels, and start after them. */
static void get_in_step(void)
{
    session.out_of_step = false;
    const struct running *front = foremost();
    struct orders orders = {.chip = session.chip, .exiting = session.exited};
    uint64_t devices[CAPTURE_SLOTS];
    for (size_t i = 0; i < CAPTURE_SLOTS; i++) {
        struct running *capture = &session.captures[i];
        devices[i] = wanted_devices(capture);
        each_device(id, devices[i])
            orders.switches[id] |= options_switches(&capture->recording->options);
        uint64_t informed = capture->recording && !capture->is_new ? capture->recording->joined : 0;
        each_device(id, informed)
            orders.informed[id] |= 1u << i;
        orders.repeated |= devices[i] & ~informed;
        capture->is_new = false;
    }
    char *settings =
        front ? sample_json(&(struct folder_description){.device = HOST_FOLDER, .options = &front->recording->options})
              : NULL;
    orders.settings = settings;
    components_stop_unwanted(&orders);
    for (size_t i = 0; i < CAPTURE_SLOTS; i++)
        if (session.captures[i].recording)
            recording_set_devices(session.captures[i].recording, devices[i]);
    components_start_wanted(&orders);
    free(settings);
}

bool session_enter(void)
{
    if (session_is_inert() || has_turn)
        return false;
    session.engaged = true;
    uint64_t deadline_ns = now_ns() + TURN_PATIENCE_NS;
    pthread_mutex_lock(&session.lock);
    while (session.turn_taken && condition_wait(&session.turn_free, &session.lock, deadline_ns))
        continue;
    has_turn = !session.turn_taken && !session.exited;
    session.turn_taken |= has_turn;
    pthread_mutex_unlock(&session.lock);
    return has_turn;
}

void session_leave(void)
{
    while (session.out_of_step)
        get_in_step();
    has_turn = false;
    pthread_mutex_lock(&session.lock);
    session.turn_taken = false;
    pthread_cond_broadcast(&session.turn_free);
    pthread_mutex_unlock(&session.lock);
}

static void *catch_up(void *unused)
{
    (void)unused;
    if (session_enter())
        session_leave();
    return NULL;
}

void session_register(uint32_t module, component_callback *callback)
{
    if (session_is_inert() || !components_register(module, callback) || !session.active)
        return;
    /* The component is in the middle of its own start-up, so what it missed comes from another thread. */
    struct error error;
    session.out_of_step = true;
    if (thread_start("npuprof-replay", catch_up, NULL, &error))
        notice("%s", error.text);
}

void session_note_device(uint32_t device, bool open)
{
    uint64_t bit = UINT64_C(1) << device;
    uint64_t before =
        open ? atomic_fetch_or(&session.open_devices, bit) : atomic_fetch_and(&session.open_devices, ~bit);
    if (((before & bit) != 0) != open)
        session.out_of_step = true;
}

uint64_t session_open_devices(void)
{
    return session.open_devices;
}

const char *session_folder(void)
{
    const char *folder = session.inert ? NULL : session.folder;
    return folder ? folder : "";
}

bool session_singles_out(const char *operator_type, size_t length)
{
    if (!session.active)
        return false;
    pthread_mutex_lock(&session.lock);
    bool listed = list_has(session.operator_types, operator_type, length);
    pthread_mutex_unlock(&session.lock);
    return listed;
}

bool session_runs(enum owner owner)
{
    return session.captures[owner].recording;
}

const struct path *session_capture(enum owner owner)
{
    return &session.captures[owner].folder;
}

void session_finalize_components(void)
{
    if (!foremost())
        components_finalize(&(struct orders){.exiting = session.exited});
}

static void end_at_exit(void)
{
    if (!session_enter())
        return;
    session.exited = true;
    for (size_t i = 0; i < CAPTURE_SLOTS; i++)
        session.captures[i].is_ending = true;
    for (enum owner owner = 0; owner <= OWNER_PROGRAM; owner++)
        session_stop(owner, NULL);
    session_finalize_components();
    session_leave();
    exporter_run();
}

int session_start(enum owner owner, const struct options *options, uint64_t devices, bool warm_up)
{
    struct running *capture = &session.captures[owner];
    struct error error;
    const struct driver *driver = driver_get(NULL);
    session.chip = driver ? npu_model_find(driver->chip_id) : NULL;
    if (!session.ends_at_exit)
        session.ends_at_exit = atexit(end_at_exit) == 0;
    if (!capture->recording)
        capture->recording = recording_create(options, owner, &error);
    if (capture->recording)
        capture->recording->options = *options;
    publish();
    if (!capture->recording || (!warm_up && recording_begin(capture->recording, &error))) {
        notice("cannot start profiling: %s", error.text);
        session_stop(owner, NULL);
        return -1;
    }
    capture->folder = capture->recording->folder;
    capture->devices = devices;
    capture->is_new = true;
    publish();
    get_in_step();
    return 0;
}

void session_set_devices(enum owner owner, uint64_t devices)
{
    session.captures[owner].devices = devices;
    session.out_of_step = true;
}

void session_stop(enum owner owner, struct path *folder)
{
    struct running *capture = &session.captures[owner];
    struct path made = {""};
    if (capture->recording) {
        const struct options *options = &capture->recording->options;
        bool exports = options->export && !options->launcher_pid, with_database = options->export_database;
        capture->is_ending = true;
        publish();
        get_in_step();
        if (!recording_end(capture->recording, &made))
            made = (struct path){""};
        else if (exports)
            exporter_add(made.text, with_database);
        capture->recording = NULL;
        capture->is_ending = false;
        publish();
        pool_trim(true);
    }
    if (folder)
        *folder = made;
}
