#include "events.h"

static int channel = 1;
static char pending[16384];
static size_t pending_bytes;
static char collected[4096];
static size_t collected_bytes;

static void write_all(const char *data, size_t bytes) {
    while (bytes > 0) {
        ssize_t written = write(channel, data, bytes);
        if (written < 0 && errno == EINTR) continue;
        if (written <= 0) _exit(LOST_HOST_STATUS);
        data += written;
        bytes -= (size_t)written;
    }
}

static void flush(void) {
    write_all(pending, pending_bytes);
    pending_bytes = 0;
}

void events_open(void) {
    channel = dup(1);
    dup2(2, 1);
    /* Ends any line that the linker left unfinished. */
    event_add("\n");
}

/* Each piece is short: text of any length goes through event_add_quoted. */
void event_add(const char *format, ...) {
    enum { LONGEST_PIECE = 256 };
    if (pending_bytes + LONGEST_PIECE > sizeof pending) flush();
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(pending + pending_bytes, LONGEST_PIECE, format, arguments);
    va_end(arguments);
    pending_bytes += strlen(pending + pending_bytes);
}

void event_begin(const char *name) { event_add("{\"event\":\"%s\"", name); }

void event_add_quoted(const char *text) {
    event_add("\"");
    for (const unsigned char *at = (const unsigned char *)(text ? text : ""); *at; at++) {
        if (*at < 0x20 || *at == '"' || *at == '\\') event_add("\\u%04x", *at);
        else event_add("%c", *at);
    }
    event_add("\"");
}

void event_add_text(const char *key, const char *text) {
    event_add(",\"%s\":", key);
    event_add_quoted(text);
}

void event_add_number(const char *key, int64_t value) {
    if (value < 0) event_add(",\"%s\":null", key);
    else event_add(",\"%s\":%lld", key, (long long)value);
}

void event_end(void) {
    event_add("}\n");
    flush();
}

void event_payload(const void *data, size_t bytes) { write_all(data, bytes); }

void log_collect(const char *format, va_list arguments) {
    size_t used = collected_bytes;
    if (used + 2 >= sizeof collected) return;
    vsnprintf(collected + used, sizeof collected - used - 1, format, arguments);
    used += strlen(collected + used);
    collected[used++] = '\n';
    collected[used] = '\0';
    collected_bytes = used;
}

void log_flush(void) {
    if (collected_bytes == 0) return;
    event_begin("log");
    event_add_text("message", collected);
    event_end();
    collected[collected_bytes = 0] = '\0';
}

void fail(const char *kind, const char *format, ...) {
    static char message[2048 + sizeof collected];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message - sizeof collected - 1, format, arguments);
    va_end(arguments);
    if (collected_bytes > 0) {
        size_t used = strlen(message);
        message[used] = '\n';
        memcpy(message + used + 1, collected, collected_bytes + 1);
    }
    event_begin("error");
    event_add_text("kind", kind);
    event_add_text("message", message);
    event_end();
    _exit(1);
}
