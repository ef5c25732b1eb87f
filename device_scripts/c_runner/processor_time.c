#include "processor_time.h"

#include "events.h"
#include "system.h"

static int64_t leading_number(const char *text) {
    int64_t value = 0;
    for (; *text >= '0' && *text <= '9'; text++) value = value * 10 + *text - '0';
    return value;
}

/* Linux's number for it, as pthread_getcpuclockid gives. */
static int thread_clock(int64_t thread_id) { return (int)(~(unsigned)thread_id << 3 | 6); }

static int64_t thread_wait_ns(const char *thread_id) {
    char path[300], text[96] = {0};
    snprintf(path, sizeof path, "/proc/self/task/%s/schedstat", thread_id);
    int descriptor = open(path, O_RDONLY);
    if (descriptor < 0) return -1;
    const char *second_field = read(descriptor, text, sizeof text - 1) > 0 ? strstr(text, " ") : NULL;
    close(descriptor);
    return second_field ? leading_number(second_field + 1) : -1;
}

static int64_t wait_ns(void) {
    DIR *threads = opendir("/proc/self/task");
    if (!threads) return -1;
    int64_t total_ns = 0;
    for (struct dirent *thread; total_ns >= 0 && (thread = readdir(threads));) {
        if (thread->d_name[0] == '.') continue;
        /* The process's clock lags by up to a tick for each running thread whose own has not been read. */
        struct timespec unused;
        clock_gettime(thread_clock(leading_number(thread->d_name)), &unused);
        int64_t own_ns = thread_wait_ns(thread->d_name);
        total_ns = own_ns < 0 ? -1 : total_ns + own_ns;
    }
    closedir(threads);
    return total_ns;
}

Reading read_processor_time(void) {
    Reading reading = {.wait_ns = wait_ns()};
    reading.cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    reading.clock_ns = now_ns();
    return reading;
}

void event_add_spent(Reading before, Reading after, int64_t counted_from) {
    /* A thread that ends takes its count with it. */
    int64_t waited_ns = after.wait_ns > before.wait_ns ? after.wait_ns - before.wait_ns : 0;
    event_add_number("counted_from", counted_from);
    event_add_number("span_ns", after.clock_ns - before.clock_ns);
    event_add_number("cpu_ns", after.cpu_ns - before.cpu_ns);
    event_add_number("wait_ns", before.wait_ns < 0 || after.wait_ns < 0 ? -1 : waited_ns);
}
