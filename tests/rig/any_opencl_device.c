/* The libOpenCL.so that the GPU delegate opens. It asks for GPUs only, and PoCL's device is a CPU. All other calls are
 * found in the real loader, which this library links. */
#include <dlfcn.h>
#include <stdint.h>

typedef int ListDevices(void *platform, uint64_t kinds, uint32_t room, void **devices, uint32_t *found);

int clGetDeviceIDs(void *platform, uint64_t kinds, uint32_t room, void **devices, uint32_t *found) {
    const uint64_t every_kind = UINT32_MAX;
    ListDevices *list = (ListDevices *)dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), __func__);
    return list(platform, every_kind, room, devices, found);
}
