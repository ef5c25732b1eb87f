#include "system.h"

#include "events.h"
#include "memory.h"

static int64_t status_value(const char *key) {
    char text[8192] = {0};
    int descriptor = open("/proc/self/status", O_RDONLY);
    if (descriptor < 0) return -1;
    size_t filled = 0;
    for (ssize_t got; (got = read(descriptor, text + filled, sizeof text - 1 - filled)) > 0;) filled += (size_t)got;
    close(descriptor);
    const char *at = strstr(text, key);
    if (!at) return -1;
    int64_t value = 0;
    for (at += strlen(key); *at && *at != '\n'; at++) {
        if (*at >= '0' && *at <= '9') value = value * 10 + *at - '0';
    }
    return value;
}

void sleep_until(int64_t due_ns) {
    /* Half a second at a time needs no 64-bit division, for which 32-bit ARM would want a helper. */
    enum { LONGEST_NS = 500000000 };
    for (int64_t left_ns; (left_ns = due_ns - now_ns()) > 0;) {
        nanosleep(&(struct timespec){.tv_nsec = left_ns < LONGEST_NS ? (long)left_ns : LONGEST_NS}, NULL);
    }
}

/* Not ru_maxrss, which starts from the parent's peak. */
int64_t peak_rss_bytes(void) { return status_value("\nVmHWM:") * 1024; }

int64_t rss_bytes(void) { return status_value("\nVmRSS:") * 1024; }

int64_t anonymous_rss_bytes(void) { return status_value("\nRssAnon:") * 1024; }

int64_t thread_count(void) { return status_value("\nThreads:"); }

void die_first_when_memory_runs_out(void) {
    int descriptor = open("/proc/self/oom_score_adj", O_WRONLY);
    if (descriptor < 0) return;
    /* A refusal leaves the score as it was, which is no reason not to measure. */
    ssize_t written = write(descriptor, "1000", 4);
    (void)written;
    close(descriptor);
}

/* It reads nothing, so commands still reach the main thread. */
static void *exit_when_stdin_closes(void *unused) {
    (void)unused;
    struct pollfd input = {.fd = 0, .events = POLLRDHUP};
    while (poll(&input, 1, -1) < 0 && errno == EINTR) continue;
    _exit(LOST_HOST_STATUS);
}

void start_lifeline(void) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, exit_when_stdin_closes, NULL) != 0) fail("failed", "cannot start a thread");
}

void hold_lock(const char *path, int silence_ms) {
    int descriptor = open(path, O_RDONLY | O_CREAT, 0666);
    bool locked = descriptor >= 0 && flock(descriptor, LOCK_EX | LOCK_NB) == 0;
    const char *answer = locked ? "locked\n" : errno == EWOULDBLOCK ? "busy\n" : format_text("%s\n", strerror(errno));
    event_payload(answer, strlen(answer));
    /* When Wi-Fi drops, adbd can keep the dead connection open, and only the silence shows it. */
    struct pollfd input = {.fd = 0, .events = POLLIN};
    for (char beats[64]; locked && poll(&input, 1, silence_ms) > 0 && read(0, beats, sizeof beats) > 0;) continue;
    _exit(1);
}

void *open_library(const char *path, int flags) {
    if (!path) fail("job", "the job names no library to load");
    void *library = dlopen(path, RTLD_NOW | flags);
    if (!library) fail("unavailable", "the library does not load: %s", dlerror());
    return library;
}

/* Nearly every program links the maths library, so a driver that compiles shaders for the CPU looks for its functions
   among the global symbols, and jumps to address 0 if they are not there. The names are glibc's and Android's. */
void offer_maths_functions(void) {
    if (!dlopen("libm.so.6", RTLD_NOW | RTLD_GLOBAL)) dlopen("libm.so", RTLD_NOW | RTLD_GLOBAL);
}

Function find_function(void *library, const char *name) {
    /* ISO C has no cast from an object pointer to a function pointer. */
    union { void *object; Function function; } symbol = {dlsym(library, name)};
    return symbol.function;
}

const char *bind_symbols(void *library, const Symbol *symbols, size_t count) {
    for (size_t at = 0; at < count; at++) {
        Function function = find_function(library, symbols[at].name);
        if (!function && symbols[at].required) return symbols[at].name;
        memcpy(symbols[at].field, &function, sizeof function);
    }
    return NULL;
}
