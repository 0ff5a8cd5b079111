#include "collector/session.h"

#include <stdlib.h>

#include "channels/drain.h"
#include "collector/descriptions.h"
#include "collector/exporter.h"
#include "collector/launcher.h"
#include "collector/marks.h"
#include "collector/names.h"
#include "collector/process_end.h"
#include "collector/queues.h"
#include "collector/recording.h"
#include "collector/switches.h"
#include "common/bytes.h"

/* Longer than a start or a stop can take, with a stalled disk and a lost device. */
#define TURN_PATIENCE_NS (4 * PATIENCE_NS)

/* An owner's capture. */
struct running {
    struct recording *recording; /* NULL if it has none now */
    uint64_t devices;            /* those asked for, open or not */
    bool is_new;                 /* the components have had no start command for it */
    bool is_ending;
    struct path folder; /* of its latest capture */
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t turn_free;
    bool turn_taken;
    char operator_types[LIST_TEXT_BYTES];

    _Atomic uint64_t open_devices;
    atomic_bool uses_cann, is_inert, has_exited;
    atomic_bool is_active;      /* a capture runs or warms up */
    atomic_bool mspti_runs;     /* mspti has started the components */
    atomic_bool is_out_of_step; /* the components or the channels must be told of a change */
    const char *_Atomic folder;

    /* For the holder of the turn. */
    struct running captures[CAPTURE_SLOTS];
    uint64_t mspti_switches[DEVICE_LIMIT];
    const struct npu_model *chip;
    bool ends_at_exit, exports_at_exit;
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
    session.is_inert = session.uses_cann;
    session.is_active = false;
    queues_intake = INTAKE_CLOSED;
    if (!session.is_inert)
        watch_main_thread();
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
    return session.is_inert;
}

bool session_has_exited(void)
{
    return session.has_exited;
}

static bool is_running(const struct running *capture)
{
    return capture->recording && !capture->is_ending;
}

static uint64_t wanted_devices(const struct running *capture)
{
    if (!is_running(capture))
        return 0;
    return capture->devices & session.open_devices;
}

/* The capture that was asked for most directly. Its settings count where only one capture's can. */
static const struct running *foremost(void)
{
    for (size_t i = CAPTURE_SLOTS; i-- > 0;)
        if (is_running(&session.captures[i]))
            return &session.captures[i];
    return NULL;
}

static void publish_limits(void)
{
    size_t pool_bytes = 0;
    for (const struct running *capture = session.captures; capture < session.captures + CAPTURE_SLOTS; capture++)
        if (capture->recording)
            pool_bytes = MAX(pool_bytes, capture->recording->options.buffer_mb << 20);
    pool_set_limit(pool_bytes);
    if (pool_bytes)
        descriptions_set_limit(pool_bytes / 2);
}

/* What the calls that take no turn need to know. */
static void publish(void)
{
    publish_limits();
    const struct options *marking = NULL;
    for (const struct running *capture = session.captures; capture < session.captures + CAPTURE_SLOTS; capture++)
        if (is_running(capture) && capture->recording->options.msproftx)
            marking = &capture->recording->options;
    marks_configure(marking);

    const struct running *front = foremost();
    session.is_active = front != NULL;
    session.folder = front && front->recording->writer ? front->folder.text : NULL;
    if (front) {
        pthread_mutex_lock(&session.lock);
        memcpy(session.operator_types, front->recording->options.operator_types, LIST_TEXT_BYTES);
        pthread_mutex_unlock(&session.lock);
    }
}

static void tell_refusal(const char *message)
{
    bool is_told = false;
    for (const struct running *capture = session.captures; capture < session.captures + CAPTURE_SLOTS; capture++) {
        if (is_running(capture) && capture->recording->writer) {
            writer_fault(capture->recording->writer, FAULT_COMPONENT_REFUSED, "%s", message);
            is_told = true;
        }
    }
    if (!is_told)
        notice("%s", message);
}

/* The text of sample.json for the components, to be freed; NULL if no capture runs. */
static char *foremost_settings(void)
{
    const struct running *front = foremost();
    if (!front)
        return NULL;
    return sample_json(&(struct folder_description){.device = HOST_FOLDER, .options = &front->recording->options});
}

static void add_to_orders(struct orders *orders, struct running *capture, uint64_t devices)
{
    if (!devices)
        return;
    each_device(id, devices)
        orders->switches[id] |= options_switches(&capture->recording->options);
    /* Each start makes the runtime say how it encodes stream ids, which every capture needs. */
    if (capture->is_new)
        orders->repeated |= devices;
    else
        orders->repeated |= devices & ~capture->recording->joined;
    capture->is_new = false;
}

/* Components stop before their channels, and start after them. */
static void get_in_step(void)
{
    session.is_out_of_step = false;
    char *settings = foremost_settings();
    struct orders orders = {.chip = session.chip, .settings = settings, .tell_refusal = tell_refusal};
    memcpy(orders.mspti_switches, session.mspti_switches, sizeof orders.mspti_switches);
    uint64_t devices[CAPTURE_SLOTS];
    for (size_t i = 0; i < CAPTURE_SLOTS; i++) {
        devices[i] = wanted_devices(&session.captures[i]);
        add_to_orders(&orders, &session.captures[i], devices[i]);
    }
    components_stop_unwanted(&orders);
    for (size_t i = 0; i < CAPTURE_SLOTS; i++)
        if (session.captures[i].recording)
            recording_set_devices(session.captures[i].recording, devices[i]);
    components_start_wanted(&orders);
    free(settings);
}

/* It wakes each second, so that an exit which waits for this thread sees it run. */
static bool take_turn(void)
{
    uint64_t deadline_ns = now_ns() + TURN_PATIENCE_NS;
    pthread_mutex_lock(&session.lock);
    while (session.turn_taken && now_ns() < deadline_ns)
        condition_wait(&session.turn_free, &session.lock, now_ns() + SECOND_NS);
    has_turn = !session.turn_taken;
    session.turn_taken = true;
    pthread_mutex_unlock(&session.lock);
    if (!has_turn)
        notice("gave up a start or a stop: another has been under way for %d s", (int)(TURN_PATIENCE_NS / SECOND_NS));
    return has_turn;
}

bool session_enter(void)
{
    if (session_is_inert() || session.has_exited || has_turn)
        return false;
    session.uses_cann = true;
    expect_own_threads();
    watch_this_thread();
    if (!take_turn())
        return false;
    if (session.has_exited)
        session_leave();
    return has_turn;
}

void session_leave(void)
{
    while (session.is_out_of_step)
        get_in_step();
    has_turn = false;
    pthread_mutex_lock(&session.lock);
    session.turn_taken = false;
    pthread_cond_broadcast(&session.turn_free);
    pthread_mutex_unlock(&session.lock);
}

void session_set_device_open(uint32_t device, bool is_open)
{
    uint64_t bit = UINT64_C(1) << device;
    bool was_open;
    if (is_open)
        was_open = atomic_fetch_or(&session.open_devices, bit) & bit;
    else
        was_open = atomic_fetch_and(&session.open_devices, ~bit) & bit;
    if (was_open != is_open)
        session.is_out_of_step = true;
}

uint64_t session_open_devices(void)
{
    return session.open_devices;
}

const char *session_folder(void)
{
    const char *folder = session.folder;
    if (!folder || session.is_inert)
        return "";
    return folder;
}

bool session_singles_out(const char *operator_type, size_t length)
{
    if (!session.is_active)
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
    if (!foremost() && !session.mspti_runs)
        components_finalize();
}

static uint64_t all_mspti_switches(void)
{
    uint64_t switches = 0;
    for (size_t i = 0; i < DEVICE_LIMIT; i++)
        switches |= session.mspti_switches[i];
    return switches;
}

/* mspti tracks tasks only to match them with the device's log. A channel has one reader, and a process one poll. */
int session_obey_mspti(const struct component_command *command)
{
    if (command->type != COMMAND_START && command->type != COMMAND_STOP) {
        components_broadcast(command);
        return 0;
    }
    if (command->type == COMMAND_START && command->switches & SWITCH_TASK_TRACK && foremost()) {
        notice("mspti gets no kernels or collectives now: npuprof is recording, and holds the device's channels");
        return -1;
    }
    for (uint32_t i = 0; i < command->device_count; i++) {
        uint32_t device = command->devices[i];
        if (device >= DEVICE_LIMIT)
            continue;
        if (command->type == COMMAND_START)
            session.mspti_switches[device] |= command->switches;
        else
            session.mspti_switches[device] &= ~command->switches;
    }
    session.mspti_runs = all_mspti_switches() != 0;
    session.is_out_of_step = true;
    return 0;
}

static void finish_captures(void)
{
    if (!take_turn())
        return;
    for (size_t i = 0; i < CAPTURE_SLOTS; i++)
        session.captures[i].is_ending = true;
    for (enum owner owner = 0; owner <= OWNER_PROGRAM; owner++)
        session_stop(owner, NULL);
    recordings_finish_pending();
    notices_print();
    bool exports = session.exports_at_exit;
    session_leave();
    if (exports)
        wait_for_heap();
}

/*
 * No component is told to stop. The runtime opens most of itself after it has called us, so those parts, and HCCL, are
 * destroyed before our exit handler runs. And an exit from a signal handler may have interrupted them under their
 * locks. Returns false if there was nothing to do, or the captures could not be finished.
 */
static bool finish_at_exit(void)
{
    if (session.is_inert || atomic_exchange(&session.has_exited, true))
        return false;
    components_abandon();
    if (has_turn) {
        notice("the program exits in the middle of a start or a stop, so a capture may be unfinished");
        return false;
    }
    if (!run_on_behalf_of_exit(finish_captures, NEVER_NS)) {
        notice("the program exits while it holds a lock, so a capture may be unfinished, and is not exported");
        return false;
    }
    exporter_run();
    return true;
}

static void end_at_exit(void)
{
    finish_at_exit();
}

/* The exception is a runtime that must be stopped. It is whole only now, and it may be locked, so it comes last. */
static void end_before_other_handlers(void)
{
    if (session.is_active && finish_at_exit())
        run_on_behalf_of_exit(components_stop_runtime, now_ns() + PATIENCE_NS);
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
    if (session_is_inert() || !components_register(module, callback))
        return;
    if (components_runtime_needs_stop())
        run_first_at_exit(end_before_other_handlers);
    if (!session.is_active && !session.mspti_runs)
        return;
    /* The component is in the middle of its own start-up, so what it missed comes from another thread. */
    struct error error;
    session.is_out_of_step = true;
    if (thread_start("npuprof-replay", catch_up, NULL, &error))
        notice("%s", error.text);
}

/* During a warm-up the channels and the components run, and only the descriptions of graphs are kept. */
static int begin_recording(enum owner owner, const struct options *options, bool warm_up, struct error *error)
{
    struct running *capture = &session.captures[owner];
    if (!capture->recording)
        capture->recording = recording_create(options, owner, error);
    if (!capture->recording)
        return -1;
    if (!session.ends_at_exit)
        session.ends_at_exit = atexit(end_at_exit) == 0;
    capture->recording->options = *options;
    publish();
    if (warm_up)
        return 0;
    return recording_begin(capture->recording, error);
}

int session_start(enum owner owner, const struct options *options, uint64_t devices, bool warm_up)
{
    struct running *capture = &session.captures[owner];
    struct error error;
    /* The driver is bound before our exit handler is registered, so that it is still whole when that runs. */
    const struct driver *driver = driver_get(NULL);
    if (driver)
        session.chip = npu_model_find(driver->chip_id);
    if (begin_recording(owner, options, warm_up, &error)) {
        error_prepend(&error, "cannot start profiling");
        notice("%s", error.text);
        launcher_send_fault(options, &error);
        session_stop(owner, NULL);
        return -1;
    }
    if (all_mspti_switches() & SWITCH_TASK_TRACK)
        notice("mspti is recording kernels, and holds the device's channels: it and this capture may both lack some");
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
    session.is_out_of_step = true;
}

static int end_recording(struct running *capture, struct path *folder)
{
    /* The recording is freed at its end. */
    struct options options = capture->recording->options;
    struct error fault;
    if (!recording_end(capture->recording, folder, &fault))
        *folder->text = '\0';
    /* A launcher exports the captures itself. */
    if (*folder->text && options.export && !options.launcher_pid) {
        exporter_add(folder->text, options.export_database);
        session.exports_at_exit = true;
    }
    if (!*fault.text)
        return 0;
    notice_recall(&fault);
    launcher_send_fault(&options, &fault);
    return -1;
}

int session_stop(enum owner owner, struct path *folder)
{
    struct running *capture = &session.captures[owner];
    struct path made = {""};
    int result = 0;
    if (capture->recording) {
        capture->is_ending = true;
        publish();
        get_in_step();
        result = end_recording(capture, &made);
        capture->recording = NULL;
        capture->is_ending = false;
        publish();
        pool_trim(true);
    }
    if (folder)
        *folder = made;
    return result;
}
