/* What the runner needs of the operating system. A negative number is unknown. */
#pragma once

#include "job.h"

static inline int64_t clock_ns(int clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline int64_t now_ns(void) { return clock_ns(CLOCK_MONOTONIC); }

/* Time asleep since boot: one of these clocks counts it and the other does not. */
static inline int64_t suspended_ns(void) { return clock_ns(CLOCK_BOOTTIME) - now_ns(); }

void sleep_until(int64_t due_ns);

int64_t peak_rss_bytes(void);
int64_t rss_bytes(void);
int64_t anonymous_rss_bytes(void);
int64_t thread_count(void);

/* adbd shields its children from the out-of-memory killer, which would then take the owner's apps first. */
void die_first_when_memory_runs_out(void);

/* Ends the process, even mid-inference, when the other end of stdin closes. */
void start_lifeline(void);
/* Prints "locked" and holds the lock until stdin closes or falls silent, or prints "busy". */
_Noreturn void hold_lock(const char *path, int silence_ms);

typedef void (*Function)(void);
typedef struct {
    const char *name;
    void *field; /* the address of a function pointer */
    bool required;
} Symbol;

void *open_library(const char *path, int flags);
void offer_maths_functions(void);
Function find_function(void *library, const char *name);
/* Returns the name of a required symbol that is missing, or NULL. */
const char *bind_symbols(void *library, const Symbol *symbols, size_t count);
