#include "threads.h"

#include "events.h"
#include "system.h"

enum { POLL_NS = 200000 };

static cpu_set_t before_moves;
static bool has_moved;

int64_t leading_number(const char *text) {
    int64_t value = 0;
    for (; *text >= '0' && *text <= '9'; text++) value = value * 10 + *text - '0';
    return value;
}

bool for_each_thread(bool (*visit)(int thread_id, void *context), void *context) {
    DIR *threads = opendir("/proc/self/task");
    if (!threads) return false;
    bool goes_on = true;
    for (struct dirent *thread; goes_on && (thread = readdir(threads));) {
        if (thread->d_name[0] != '.') goes_on = visit((int)leading_number(thread->d_name), context);
    }
    closedir(threads);
    return goes_on;
}

bool read_thread_file(int thread_id, const char *name, char *text, size_t bytes) {
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/%s", thread_id, name);
    int descriptor = open(path, O_RDONLY);
    if (descriptor < 0) return false;
    ssize_t got = read(descriptor, text, bytes - 1);
    close(descriptor);
    text[got > 0 ? got : 0] = '\0';
    return got > 0;
}

/* A core mask is a little-endian bit string on every processor that this is built for. */
static void add_core(cpu_set_t *set, int core) { ((unsigned char *)set)[core / 8] |= (unsigned char)(1 << core % 8); }

static bool confine(int thread_id, void *set) {
    sched_setaffinity(thread_id, sizeof(cpu_set_t), set);
    return true;
}

void pin(const Job *job) {
    cpu_set_t set = {0};
    for (size_t at = 0; at < job->core_count; at++) add_core(&set, job->cores[at]);
    if (job->core_count > 0) confine(0, &set);
}

void move_threads(const Line *line) {
    cpu_set_t set = {0};
    for (size_t at = 1; at < line->count; at++) add_core(&set, (int)parse_number(line->words[at], 0, MOST_CORES - 1));
    if (!has_moved) has_moved = sched_getaffinity(0, sizeof before_moves, &before_moves) == 0;
    for_each_thread(confine, &set);
}

void event_add_cores(void) {
    cpu_set_t set = before_moves;
    if (!has_moved && sched_getaffinity(0, sizeof set, &set) != 0) {
        event_add_number("cores", -1);
        return;
    }
    event_add(",\"cores\":[");
    for (int core = 0, listed = 0; core < MOST_CORES; core++) {
        if (((unsigned char *)&set)[core / 8] >> core % 8 & 1) event_add("%s%d", listed++ ? "," : "", core);
    }
    event_add("]");
}

/* The state R means that a thread is on a core or waits for one. A newline in a thread's name is escaped. */
static bool is_us_or_asleep(int thread_id, void *unused) {
    (void)unused;
    char status[160];
    return thread_id == getpid() || !read_thread_file(thread_id, "status", status, sizeof status) || !strstr(status, "\nState:\tR");
}

void await_idle_workers(const Line *line) {
    int64_t deadline_ns = now_ns() + parse_number(line->words[1], 0, INT64_MAX / 2);
    bool is_idle;
    while (!(is_idle = for_each_thread(is_us_or_asleep, NULL)) && now_ns() < deadline_ns) sleep_until(now_ns() + POLL_NS);
    event_begin("rested");
    event_add(",\"is_idle\":%s", is_idle ? "true" : "false");
    event_end();
}
