#include "memory.h"

void *resize(void *memory, uint64_t count, size_t item_bytes) {
    bool fits = count <= UINT32_MAX && count * item_bytes < SIZE_MAX / 2;
    void *resized = fits ? realloc(memory, (size_t)count * item_bytes + 1) : NULL;
    if (!resized) fail("failed", "out of memory: use a smaller shape or fewer samples");
    return resized;
}

char *format_text(const char *format, ...) {
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    size_t bytes = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    char *text = resize(NULL, bytes, 1);
    vsnprintf(text, bytes, format, again);
    va_end(again);
    va_end(arguments);
    return text;
}
