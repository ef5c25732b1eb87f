/* Preloaded into a runner: each reading of the boot clock finds that the device has slept for another second. */
#include <dlfcn.h>
#include <stdio.h>
#include <time.h>

int clock_gettime(clockid_t clock, struct timespec *now) {
    static long slept_s;
    int result = ((int (*)(clockid_t, struct timespec *))dlsym(RTLD_NEXT, "clock_gettime"))(clock, now);
    if (clock == CLOCK_BOOTTIME) now->tv_sec += slept_s++;
    return result;
}

/* As Android's linker does, before the program starts. */
__attribute__((constructor)) static void warn(void) { fputs("WARNING: linker: unused DT entry: type 0x6ffffef5\n", stderr); }
