#include "processor_time.h"

#include "events.h"
#include "system.h"
#include "threads.h"

/* Linux's number for it, as pthread_getcpuclockid gives. */
static int thread_clock(int thread_id) { return (int)(~(unsigned)thread_id << 3 | 6); }

static bool add_wait(int thread_id, void *total_ns) {
    /* The process's clock lags by up to a tick for each running thread whose own has not been read. */
    struct timespec unused;
    clock_gettime(thread_clock(thread_id), &unused);
    char text[96];
    const char *second_field = read_thread_file(thread_id, "schedstat", text, sizeof text) ? strstr(text, " ") : NULL;
    if (second_field) *(int64_t *)total_ns += leading_number(second_field + 1);
    return second_field != NULL;
}

static int64_t wait_ns(void) {
    int64_t total_ns = 0;
    return for_each_thread(add_wait, &total_ns) ? total_ns : -1;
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
