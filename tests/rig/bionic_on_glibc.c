/* Stands in for Android's libc.so where there is no bionic: the two names that glibc lacks. */
#include <errno.h>
#include <stdlib.h>

void __libc_init(long *stack, void *unused, int (*run)(int, char **), const void *constructors) {
    (void)unused, (void)constructors;
    exit(run((int)stack[0], (char **)(stack + 1)));
}

int *__errno(void) { return &errno; }
