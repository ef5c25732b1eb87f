/* What Android's runtimes import from bionic that glibc lacks, or has in another form. software_gpu.py exports each
 * bionic_NAME as NAME, and sends every other import straight to glibc. */
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STREAM_BYTES = 152, SIGNAL_SET_BYTES = 8, PROPERTY_BYTES = 92, VECTOR_BYTES = 64 };

void bionic___libc_init(long *stack, void *unused, int (*run)(int, char **), const void *constructors) {
    exit(run((int)stack[0], (char **)(stack + 1)));
}

int *bionic___errno(void) { return &errno; }

/* The runner ends with _exit, so no destructor is ever due. */
int bionic___cxa_atexit(void (*destroy)(void *), void *object, void *library) { return 0; }

void bionic_android_set_abort_message(const char *message) { fprintf(stderr, "%s\n", message); }

size_t bionic___strlen_chk(const char *text, size_t room) { return strnlen(text, room); }

int bionic___system_property_get(const char *name, char *value) {
    bool asks_for_api_level = strcmp(name, "ro.build.version.sdk") == 0;
    return snprintf(value, PROPERTY_BYTES, "%s", asks_for_api_level ? "34" : "");
}

const void *bionic___system_property_find(const char *name) { return NULL; }

/* As in logcat, these messages do not reach the runner's own streams. */
int bionic___android_log_write(int priority, const char *tag, const char *text) { return 0; }

int bionic___android_log_print(int priority, const char *tag, const char *format, ...) { return 0; }

int bionic___android_log_vprint(int priority, const char *tag, const char *format, va_list arguments) { return 0; }

/* Android code names the standard streams as the three entries of this array. */
extern char __sF[];

static FILE *stream_of(void *given) {
    FILE *standard[] = {stdin, stdout, stderr};
    for (int at = 0; at < 3; at++) {
        if (given == __sF + at * STREAM_BYTES) return standard[at];
    }
    return given;
}

int bionic_fflush(void *stream) { return fflush(stream_of(stream)); }

int bionic_fileno(void *stream) { return fileno(stream_of(stream)); }

int bionic_fputc(int character, void *stream) { return fputc(character, stream_of(stream)); }

size_t bionic_fwrite(const void *items, size_t item_bytes, size_t count, void *stream) {
    return fwrite(items, item_bytes, count, stream_of(stream));
}

int bionic_vfprintf(void *stream, const char *format, va_list arguments) {
    return vfprintf(stream_of(stream), format, arguments);
}

int bionic_fprintf(void *stream, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int written = bionic_vfprintf(stream, format, arguments);
    va_end(arguments);
    return written;
}

long bionic_sysconf(int name) {
    switch (name) {
    case 39:
    case 40: return sysconf(_SC_PAGESIZE);
    case 96: return sysconf(_SC_NPROCESSORS_CONF);
    case 97: return sysconf(_SC_NPROCESSORS_ONLN);
    case 98: return sysconf(_SC_PHYS_PAGES);
    default: return -1;
    }
}

/* glibc's sets of signals are 128 bytes, and it would write past the end of bionic's. */
int bionic_sigfillset(void *set) {
    memset(set, 0xFF, SIGNAL_SET_BYTES);
    return 0;
}

int bionic_pthread_sigmask(int how, const void *wanted, void *previous) {
    sigset_t wide_wanted, wide_previous;
    sigemptyset(&wide_wanted);
    if (wanted) memcpy(&wide_wanted, wanted, SIGNAL_SET_BYTES);
    int error = pthread_sigmask(how, wanted ? &wide_wanted : NULL, &wide_previous);
    if (previous && !error) memcpy(previous, &wide_previous, SIGNAL_SET_BYTES);
    return error;
}

/* Without _GNU_SOURCE this call is the POSIX form, which is bionic's. */
int bionic_strerror_r(int error, char *text, size_t room) { return strerror_r(error, text, room); }

char *bionic___gnu_strerror_r(int error, char *text, size_t room) { return strerror(error); }

int bionic___register_atfork(void *prepare, void *parent, void *child, void *library) { return 0; }

char *bionic___strchr_chk(const char *text, int character, size_t room) { return strchr(text, character); }

char *bionic___strncpy_chk2(char *to, const char *from, size_t bytes) { return strncpy(to, from, bytes); }

ssize_t bionic___write_chk(int file, const void *bytes, size_t count) { return write(file, bytes, count); }

/* XNNPACK 2.16.1 asks for less alignment than its AVX-512 kernels use, and bionic happens to give more. */
void *bionic_memalign(size_t alignment, size_t bytes) {
    return aligned_alloc(alignment > VECTOR_BYTES ? alignment : VECTOR_BYTES, bytes);
}
