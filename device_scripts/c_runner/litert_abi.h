/* LiteRT 2's CompiledModel C API, as far as it is used, for releases 2.1.6 to 2.4. Handles are void pointers. */
#pragma once

#include "libc.h"

enum { LRT_MOST_DIMENSIONS = 8 };
enum { LRT_CPU = 1, LRT_GPU = 2, LRT_NPU = 4 };
enum { LRT_COMPILER_PLUGIN_FOLDER = 0, LRT_DISPATCH_FOLDER = 1, LRT_COMPILER_CACHE_FOLDER = 18, LRT_LIBRARY_FOLDER = 22, LRT_ACCELERATORS_WANTED = 24 };
enum { LRT_ANY_INTEGER = 2, LRT_ANY_STRING = 8 };
enum { LRT_LOCK_READ = 0, LRT_LOCK_WRITE = 1 };
enum { LRT_HOST_MEMORY = 1 };
enum { LRT_OP_EVENT = 2, LRT_DELEGATE_OP_EVENT = 4, LRT_DELEGATE_PROFILED_OP_EVENT = 8 };

typedef struct {
    int tag;
    struct {
        int type;
        union {
            int64_t integer;
            const char *text;
        };
    } value;
} LrtEnvironmentOption;

typedef struct {
    unsigned rank : 7;
    unsigned has_strides : 1;
    int32_t dimensions[LRT_MOST_DIMENSIONS];
    uint32_t strides[LRT_MOST_DIMENSIONS];
} LrtLayout;

typedef struct {
    int element_type;
    LrtLayout layout;
} LrtTensorType;

typedef struct {
    const char *name;
    int type;
    uint64_t start_us, elapsed_us;
    size_t memory[6];
    uint64_t node, subgraph;
    int source;
} LrtProfileEvent;

/* Each list entry is X(required, name without its LiteRt prefix, parameters). All return a status. */
#define LITERT_FUNCTIONS(X)                                                                                    \
    X(true, CreateEnvironment, (int, const LrtEnvironmentOption *, void **))                                   \
    X(true, CreateModelFromFile, (void *, const char *, void **))                                              \
    X(true, CreateOptions, (void **))                                                                          \
    X(true, SetOptionsHardwareAccelerators, (void *, int))                                                     \
    X(true, CreateOpaqueOptions, (const char *, void *, void (*)(void *), void **))                            \
    X(true, AddOpaqueOptions, (void *, void *))                                                                \
    X(true, CreateCompiledModel, (void *, void *, void *, void **))                                            \
    X(true, GetNumAccelerators, (void *, size_t *))                                                            \
    X(true, GetAccelerator, (void *, size_t, void **))                                                         \
    X(true, GetAcceleratorHardwareSupport, (void *, int *))                                                    \
    X(true, GetNumModelSignatures, (void *, size_t *))                                                         \
    X(true, GetModelSignature, (void *, size_t, void **))                                                      \
    X(true, GetSignatureKey, (void *, const char **))                                                          \
    X(true, GetNumSignatureInputs, (void *, size_t *))                                                         \
    X(true, GetNumSignatureOutputs, (void *, size_t *))                                                        \
    X(true, GetSignatureInputName, (void *, size_t, const char **))                                            \
    X(true, GetSignatureOutputName, (void *, size_t, const char **))                                           \
    X(true, GetSignatureInputTensorByIndex, (void *, size_t, void **))                                         \
    X(true, GetSignatureOutputTensorByIndex, (void *, size_t, void **))                                        \
    X(true, GetRankedTensorType, (void *, LrtTensorType *))                                                    \
    X(true, CompiledModelResizeInputTensorNonStrict, (void *, size_t, size_t, const int *, size_t))            \
    X(true, GetCompiledModelInputTensorLayout, (void *, size_t, size_t, LrtLayout *))                          \
    X(true, GetCompiledModelOutputTensorLayouts, (void *, size_t, size_t, LrtLayout *, bool))                  \
    X(true, GetCompiledModelInputBufferRequirements, (void *, size_t, size_t, void **))                        \
    X(true, GetCompiledModelOutputBufferRequirements, (void *, size_t, size_t, void **))                       \
    X(true, CreateManagedTensorBufferFromRequirements, (void *, const LrtTensorType *, void *, void **))       \
    X(true, GetTensorBufferType, (void *, int *))                                                              \
    X(true, GetTensorBufferPackedSize, (void *, size_t *))                                                     \
    X(true, LockTensorBuffer, (void *, void **, int))                                                          \
    X(true, UnlockTensorBuffer, (void *))                                                                      \
    X(true, RunCompiledModel, (void *, size_t, size_t, void **, size_t, void **))                              \
    X(true, CompiledModelGetProfiler, (void *, void **))                                                       \
    X(true, StartProfiler, (void *))                                                                           \
    X(true, StopProfiler, (void *))                                                                            \
    X(true, GetNumProfilerEvents, (void *, int *))                                                             \
    X(true, GetProfilerEvents, (void *, int, LrtProfileEvent *))                                               \
    X(false, GetRuntimeAbiVersion, (const char **))                                                            \
    X(false, CompiledModelGetDelegationMetrics, (void *, void **))                                             \
    X(false, GetDelegationMetricsTotalNodeCount, (void *, int *))                                              \
    X(false, GetNumDelegationMetricsAccelerators, (void *, size_t *))                                          \
    X(false, GetDelegationMetricsAccelerator, (void *, size_t, void **))                                       \
    X(false, GetAcceleratorDelegationMetricsHardwareType, (void *, int *))                                     \
    X(false, GetAcceleratorDelegationMetricsDelegatedNodeCount, (void *, int *))                               \
    X(false, GetAcceleratorDelegationMetricsPartitionCount, (void *, int *))

#define LITERT_FIELD(required, name, parameters) int (*name) parameters;
typedef struct { LITERT_FUNCTIONS(LITERT_FIELD) } LiteRt;
extern LiteRt lrt;

void lrt_require(int status, const char *call);
#define LRT(name, ...) lrt_require(lrt.name(__VA_ARGS__), #name)
