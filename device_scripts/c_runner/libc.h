/* The C library. Zig ships no Android headers, so on Android this declares the little of bionic that is used.
 * The build makes its link stubs from these prototypes: keep each on one line. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifndef __ANDROID__

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#else

typedef long ssize_t;
typedef long pthread_t;
typedef struct { unsigned long bits[1024 / (8 * sizeof(unsigned long))]; } cpu_set_t;
struct timespec { long tv_sec, tv_nsec; };
struct pollfd { int fd; short events, revents; };
typedef struct DIR DIR;
struct dirent { uint64_t d_ino; int64_t d_off; unsigned short d_reclen; unsigned char d_type; char d_name[256]; };

enum { EINTR = 4, EWOULDBLOCK = 11 };
enum { O_RDONLY = 0, O_WRONLY = 1, O_CREAT = 0100 };
enum { LOCK_EX = 2, LOCK_NB = 4 };
enum { CLOCK_MONOTONIC = 1, CLOCK_PROCESS_CPUTIME_ID = 2, CLOCK_BOOTTIME = 7 };
enum { POLLIN = 1, POLLRDHUP = 0x2000 };
/* 32-bit bionic keeps its own old numbers. */
enum { RTLD_NOW = sizeof(void *) == 8 ? 2 : 0, RTLD_GLOBAL = sizeof(void *) == 8 ? 0x100 : 2 };
#define errno (*__errno())

_Noreturn void __libc_init(void *stack, void *unused, int (*main)(int, char **), const void *constructors);
_Noreturn void _exit(int status);
int *__errno(void);
char *strerror(int number);
void *realloc(void *memory, size_t bytes);
void *memcpy(void *to, const void *from, size_t bytes);
void *memmove(void *to, const void *from, size_t bytes);
void *memset(void *memory, int value, size_t bytes);
size_t strlen(const char *text);
int strcmp(const char *first, const char *second);
int strncmp(const char *first, const char *second, size_t bytes);
char *strstr(const char *text, const char *part);
int snprintf(char *buffer, size_t bytes, const char *format, ...);
int vsnprintf(char *buffer, size_t bytes, const char *format, va_list arguments);
int open(const char *path, int flags, ...);
ssize_t read(int descriptor, void *buffer, size_t bytes);
ssize_t pread64(int descriptor, void *buffer, size_t bytes, int64_t position);
ssize_t write(int descriptor, const void *buffer, size_t bytes);
int close(int descriptor);
DIR *opendir(const char *path);
struct dirent *readdir(DIR *folder);
int closedir(DIR *folder);
int pipe(int descriptors[2]);
int dup(int descriptor);
int dup2(int descriptor, int number);
int flock(int descriptor, int operation);
int poll(struct pollfd *descriptors, unsigned count, int timeout_ms);
int getpid(void);
int clock_gettime(int clock, struct timespec *now);
int nanosleep(const struct timespec *duration, struct timespec *left);
int sched_setaffinity(int pid, size_t bytes, const cpu_set_t *set);
int sched_getaffinity(int pid, size_t bytes, cpu_set_t *set);
int pthread_create(pthread_t *thread, const void *attributes, void *(*run)(void *), void *argument);
void *dlopen(const char *path, int flags);
void *dlsym(void *library, const char *name);
char *dlerror(void);

#endif
