/* Allocation that fails the job in place of returning NULL. */
#pragma once

#include "events.h"

/* Nothing is freed: a process serves one job. */
void *resize(void *memory, uint64_t count, size_t item_bytes);
char *format_text(const char *format, ...) PRINTF(1);
