/* The libOpenCL.so that the GPU delegate opens. It asks for GPUs only, and PoCL's device is a CPU. All other calls are
 * found in the real loader, which this library links. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static void *real(const char *name) { return dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), name); }

typedef int ListDevices(void *platform, uint64_t kinds, uint32_t room, void **devices, uint32_t *found);

int clGetDeviceIDs(void *platform, uint64_t kinds, uint32_t room, void **devices, uint32_t *found) {
    const uint64_t every_kind = UINT32_MAX;
    return ((ListDevices *)real(__func__))(platform, every_kind, room, devices, found);
}

typedef int DescribeDevice(void *device, uint32_t what, size_t room, void *answer, size_t *answer_bytes);

/* PoCL gives the CPU's maker as its own. The delegate takes AMD's name for a Radeon, and then asks for images that PoCL
 * cannot make. */
int clGetDeviceInfo(void *device, uint32_t what, size_t room, void *answer, size_t *answer_bytes) {
    enum { NAME = 0x102B, VENDOR = 0x102C, VERSION = 0x102F };
    if (what != NAME && what != VENDOR && what != VERSION) {
        return ((DescribeDevice *)real(__func__))(device, what, room, answer, answer_bytes);
    }
    const char *text = what == VERSION ? "OpenCL 3.0 PoCL" : "PoCL";
    if (answer) snprintf(answer, room, "%s", text);
    if (answer_bytes) *answer_bytes = strlen(text) + 1;
    return 0;
}
