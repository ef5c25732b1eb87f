/* Preloaded into adbd, which by default listens on every interface and on vsock, and asks for no authorisation. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

/* libstdc++'s std::string, as far as a reader of one looks. */
typedef struct {
    const char *text;
    size_t length, capacity, unused;
} String;

static String string(const char *text) { return (String){text, strlen(text), strlen(text), 0}; }

__attribute__((constructor)) static void listen_on_loopback_only(void) {
    int (*set_property)(String *, String *) =
        dlsym(RTLD_DEFAULT, "_ZN7android4base11SetPropertyERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEES8_");
    const char *address = getenv("RIG_LISTEN");
    if (!set_property || !address) abort();
    String key = string("service.adb.listen_addrs"), value = string(address);
    set_property(&key, &value);
    /* Shells that adbd starts have no use for this library. */
    unsetenv("LD_PRELOAD");
}

/* A network namespace may not confine vsock. */
int socket(int domain, int type, int protocol) {
    if (domain == AF_VSOCK) return errno = EAFNOSUPPORT, -1;
    return ((int (*)(int, int, int))dlsym(RTLD_NEXT, "socket"))(domain, type, protocol);
}

/* adbd closes its new socket if it finds errno set, even after a success. */
int listen(int descriptor, int backlog) {
    int result = ((int (*)(int, int))dlsym(RTLD_NEXT, "listen"))(descriptor, backlog);
    if (result == 0) errno = 0;
    return result;
}
