/* Events out: one JSON object a line. See docs/protocol.md. */
#pragma once

#include "libc.h"

enum { LOST_HOST_STATUS = 3 };

enum { PROTOCOL = 1 };
#define PRINTF(format_position) __attribute__((format(printf, format_position, format_position + 1)))

/* Keeps the real stdout for events. Whatever a runtime prints there lands on stderr. */
void events_open(void);

void event_begin(const char *name);
void event_add(const char *format, ...) PRINTF(1);
void event_add_quoted(const char *text);
void event_add_text(const char *key, const char *text);
/* A negative value is unknown, and is sent as null. */
void event_add_number(const char *key, int64_t value);
void event_end(void);
void event_payload(const void *data, size_t bytes);

/* Holds the runtime's messages back, so that they cost no system call during an inference. */
void log_collect(const char *format, va_list arguments);
void log_flush(void);

/* `kind` is job for a malformed job, unavailable for what this runner or runtime lacks, and otherwise failed.
 * The message is followed by whatever the runtime has said since the last flush. */
_Noreturn void fail(const char *kind, const char *format, ...) PRINTF(2);
