/* The time that this process has spent on a core, and the time that it has waited for one. */
#pragma once

#include "libc.h"

typedef struct {
    int64_t wait_ns; /* negative where the kernel does not say */
    int64_t cpu_ns, clock_ns;
} Reading;

Reading read_processor_time(void);
/* The fields of a samples event. */
void event_add_spent(Reading before, Reading after, int64_t counted_from);
