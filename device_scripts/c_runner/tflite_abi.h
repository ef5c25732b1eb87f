/* The classic TFLite C API, as far as it is used. Structs are prefixes of the runtime's, which grow at the end. */
#pragma once

#include "libc.h"

typedef struct {
    int size;
    int data[];
} TfIntArray;

typedef struct {
    int type;
    void *data;
    TfIntArray *dims;
    float scale;
    int32_t zero_point;
    int allocation_type;
    size_t bytes;
} TfTensor;

typedef struct {
    void *callbacks[5];
    int32_t builtin_code;
} TfRegistration;

typedef struct TfContext {
    size_t tensor_count;
    int (*get_plan)(struct TfContext *, TfIntArray **plan);
    void *unused[5];
    int (*get_node)(struct TfContext *, int index, void **node, TfRegistration **registration);
} TfContext;

typedef struct TfDelegate {
    void *data;
    int (*prepare)(TfContext *, struct TfDelegate *);
    void *buffer_callbacks[3];
    int64_t flags;
    void *later_fields[8];
} TfDelegate;

typedef struct TfProfiler {
    void *data;
    void (*event)(struct TfProfiler *, const char *name, uint64_t status);
    void (*op_event)(struct TfProfiler *, const char *name, int64_t node, int64_t subgraph, uint64_t status);
    void (*settings)(struct TfProfiler *, const char *name, const void *settings);
    uint32_t (*begin_op)(struct TfProfiler *, const char *name, int64_t node, int64_t subgraph);
    void (*end_op)(struct TfProfiler *, uint32_t handle);
    void (*inner_op)(struct TfProfiler *, const char *name, uint64_t elapsed_us, int64_t node, int64_t subgraph);
} TfProfiler;

typedef void (*TfReporter)(void *data, const char *format, va_list arguments);

/* Each list entry is X(required, result, name without its TfLite prefix, parameters). */
#define TFLITE_FUNCTIONS(X)                                                                                   \
    X(true, void *, ModelCreateFromFile, (const char *))                                                      \
    X(true, void *, InterpreterOptionsCreate, (void))                                                         \
    X(true, void, InterpreterOptionsSetNumThreads, (void *, int32_t))                                         \
    X(true, void *, InterpreterCreate, (const void *, const void *))                                          \
    X(true, int, InterpreterResizeInputTensor, (void *, int32_t, const int *, int32_t))                       \
    X(true, int, InterpreterAllocateTensors, (void *))                                                        \
    X(true, int, InterpreterInvoke, (void *))                                                                 \
    X(true, int32_t, InterpreterGetInputTensorCount, (const void *))                                          \
    X(true, int32_t, InterpreterGetOutputTensorCount, (const void *))                                         \
    X(true, TfTensor *, InterpreterGetInputTensor, (const void *, int32_t))                                   \
    X(true, TfTensor *, InterpreterGetOutputTensor, (const void *, int32_t))                                  \
    X(false, const char *, Version, (void))                                                                   \
    X(false, void *, ModelCreateFromFileWithErrorReporter, (const char *, TfReporter, void *))                \
    X(false, void, InterpreterOptionsSetErrorReporter, (void *, TfReporter, void *))                          \
    X(false, void, InterpreterOptionsSetTelemetryProfiler, (void *, TfProfiler *))                            \
    X(false, void, InterpreterOptionsAddCustomOp, (void *, const char *, const void *, int32_t, int32_t))     \
    X(false, int, InterpreterModifyGraphWithDelegate, (void *, void *))                                       \
    X(false, int, InterpreterResetVariableTensors, (void *))                                                  \
    X(false, void, TensorRealloc, (size_t, TfTensor *))                                                       \
    X(false, void *, InterpreterGetSignatureRunner, (const void *, const char *))                             \
    X(false, int, SignatureRunnerResizeInputTensor, (void *, const char *, const int *, int32_t))             \
    X(false, int, SignatureRunnerAllocateTensors, (void *))                                                   \
    X(false, int, SignatureRunnerInvoke, (void *))                                                            \
    X(false, TfTensor *, SignatureRunnerGetInputTensor, (void *, const char *))                               \
    X(false, TfTensor *, SignatureRunnerGetOutputTensor, (const void *, const char *))
