/* Stands in for an Intel NPU's memory. The dispatch library asks the NPU for its buffers even when it will compute on
 * the CPU; preloaded, this gives it ordinary OpenVINO tensors. The names are those of C++ methods that return a class,
 * so the first argument is the room for the result. */
#include <dlfcn.h>
#include <string.h>

#define DEFAULT_CONTEXT _ZN2ov4Core19get_default_contextERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE
#define CREATE_HOST_TENSOR _ZN2ov13RemoteContext18create_host_tensorENS_7element4TypeERKNS_5ShapeE

typedef void ConstructAllocator(void *allocator);
typedef void ConstructTensor(void *tensor, const int *type, const void *shape, const void *allocator);

static void *from_openvino(const char *name) { return dlsym(dlopen("libopenvino.so.2650", RTLD_LAZY), name); }

/* A context is two shared pointers, and empty ones need no clean-up. */
void *DEFAULT_CONTEXT(void *context) { return memset(context, 0, 4 * sizeof(void *)); }

void *CREATE_HOST_TENSOR(void *tensor, void *context, int type, const void *shape) {
    ConstructAllocator *construct_allocator = from_openvino("_ZN2ov9AllocatorC1Ev");
    ConstructTensor *construct = from_openvino("_ZN2ov6TensorC1ERKNS_7element4TypeERKNS_5ShapeERKNS_9AllocatorE");
    void *allocator[8];
    (void)context;
    construct_allocator(allocator);
    construct(tensor, &type, shape, allocator);
    return tensor;
}
