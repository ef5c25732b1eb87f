/* The back end for LiteRT 2's CompiledModel C API. */
#include "backend.h"
#include "events.h"
#include "memory.h"
#include "litert_abi.h"
#include "litert_setup.h"

/* A signature's inputs, or its outputs. The runtime has an order of its own for them. */
typedef struct {
    size_t count;
    size_t *indices; /* for each of the job's ports, the runtime's index */
    LrtLayout *layouts;
    void **buffers;
    bool *on_host;
} Side;

static const Job *job;
static void *environment, *compiled, *signature;
static size_t signature_index;
static Side inputs, outputs;

static void open_runtime(const Job *given) { open_litert(job = given); }

static void find_signature(void *model) {
    size_t count;
    LRT(GetNumModelSignatures, model, &count);
    for (signature_index = 0; signature_index < count; signature_index++) {
        const char *key;
        LRT(GetModelSignature, model, signature_index, &signature);
        LRT(GetSignatureKey, signature, &key);
        /* The runtime makes up a signature for a model that has none. */
        if (!job->signature[0] || same(key, job->signature)) return;
    }
    fail("job", "the model has no signature %s", job->signature);
}

static Side match_ports(const Port *ports, size_t count, int (*get_count)(void *, size_t *),
                        int (*get_name)(void *, size_t, const char **)) {
    Side side = {0};
    lrt_require(get_count(signature, &side.count), "GetNumSignatureInputs");
    if (count != side.count) fail("job", "the job's inputs and outputs are not the model's");
    side.indices = resize(NULL, count, sizeof *side.indices);
    side.layouts = resize(NULL, count, sizeof *side.layouts);
    /* The runtime fills in only the rank and the dimensions, and reads the rest. */
    memset(side.layouts, 0, count * sizeof *side.layouts);
    side.buffers = resize(NULL, count, sizeof *side.buffers);
    side.on_host = resize(NULL, count, sizeof *side.on_host);
    for (size_t position = 0; position < count; position++) {
        const char *dtype = ports[position].dtype;
        if (same(dtype, "string") || same(dtype, "complex128")) fail("unavailable", "LiteRT 2's C API has no %s tensors.", dtype);
        side.indices[position] = position;
        for (size_t index = 0; index < count && ports[position].name[0]; index++) {
            const char *name;
            lrt_require(get_name(signature, index, &name), "GetSignatureInputName");
            if (same(name, ports[position].name)) side.indices[position] = index;
        }
    }
    return side;
}

static void resize_input(size_t position) {
    const Port *port = &job->inputs[position];
    size_t index = inputs.indices[position];
    LrtLayout *layout = &inputs.layouts[index];
    LRT(GetCompiledModelInputTensorLayout, compiled, signature_index, index, layout);
    bool equal = layout->rank == port->rank;
    for (int axis = 0; equal && axis < port->rank; axis++) equal = layout->dimensions[axis] == port->dimensions[axis];
    if (equal) return;
    /* This API compiles before it can resize. XNNPACK follows a resize; the others would undo their work. */
    if (same(job->delegate, "gpu") || same(job->delegate, "npu")) {
        fail("unavailable", "LiteRT 2 compiles for the %s at the model's own shapes: convert the model at this shape.",
             job->delegate);
    }
    LRT(CompiledModelResizeInputTensorNonStrict, compiled, signature_index, index, port->dimensions, (size_t)port->rank);
    LRT(GetCompiledModelInputTensorLayout, compiled, signature_index, index, layout);
}

static void create_buffers(Side *side, int (*get_tensor)(void *, size_t, void **),
                           int (*get_requirements)(void *, size_t, size_t, void **)) {
    for (size_t index = 0; index < side->count; index++) {
        void *tensor, *requirements;
        LrtTensorType type = {0};
        int kind;
        lrt_require(get_tensor(signature, index, &tensor), "GetSignatureInputTensorByIndex");
        LRT(GetRankedTensorType, tensor, &type);
        /* The model's own type has -1 for each dynamic dimension. */
        type.layout = side->layouts[index];
        lrt_require(get_requirements(compiled, signature_index, index, &requirements), "GetBufferRequirements");
        LRT(CreateManagedTensorBufferFromRequirements, environment, &type, requirements, &side->buffers[index]);
        LRT(GetTensorBufferType, side->buffers[index], &kind);
        side->on_host[index] = kind == LRT_HOST_MEMORY;
    }
}

static void start(void) {
    void *model;
    bool delegated = !same(job->delegate, "builtin") && !same(job->delegate, "reference");
    step_begin(delegated ? STEP_DELEGATE : STEP_LOAD);
    environment = create_environment(job);
    step_end();
    step_begin(STEP_LOAD);
    LRT(CreateModelFromFile, environment, job->model, &model);
    find_signature(model);
    inputs = match_ports(job->inputs, job->input_count, lrt.GetNumSignatureInputs, lrt.GetSignatureInputName);
    outputs = match_ports(job->outputs, job->output_count, lrt.GetNumSignatureOutputs, lrt.GetSignatureOutputName);
    step_end();
    step_begin(delegated ? STEP_DELEGATE : STEP_LOAD);
    LRT(CreateCompiledModel, environment, model, create_options(job), &compiled);
    step_end();
    step_begin(STEP_ALLOCATE);
    for (size_t position = 0; position < inputs.count; position++) resize_input(position);
    LRT(GetCompiledModelOutputTensorLayouts, compiled, signature_index, outputs.count, outputs.layouts, true);
    create_buffers(&inputs, lrt.GetSignatureInputTensorByIndex, lrt.GetCompiledModelInputBufferRequirements);
    create_buffers(&outputs, lrt.GetSignatureOutputTensorByIndex, lrt.GetCompiledModelOutputBufferRequirements);
    step_end();
}

static void set_input(size_t position, Bytes value) {
    void *buffer = inputs.buffers[inputs.indices[position]], *memory;
    size_t bytes;
    LRT(GetTensorBufferPackedSize, buffer, &bytes);
    if (bytes != value.bytes) fail("job", "input %zu takes %zu bytes and the data has %zu", position, bytes, value.bytes);
    LRT(LockTensorBuffer, buffer, &memory, LRT_LOCK_WRITE);
    memcpy(memory, value.data, bytes);
    LRT(UnlockTensorBuffer, buffer);
}

static int invoke(void) {
    int status = lrt.RunCompiledModel(compiled, signature_index, inputs.count, inputs.buffers, outputs.count, outputs.buffers);
    /* That call returns as soon as the GPU has been given its work. Only locking an output waits for the result. */
    for (size_t index = 0; status == 0 && index < outputs.count; index++) {
        void *memory;
        if (outputs.on_host[index]) continue;
        status = lrt.LockTensorBuffer(outputs.buffers[index], &memory, LRT_LOCK_READ);
        if (status == 0) status = lrt.UnlockTensorBuffer(outputs.buffers[index]);
    }
    return status;
}

/* This API refuses models with variable tensors, so there is none to reset. */
static void reset_state(void) {}

static void report_output(size_t position) {
    size_t index = outputs.indices[position], bytes;
    void *memory;
    LRT(GetTensorBufferPackedSize, outputs.buffers[index], &bytes);
    LRT(LockTensorBuffer, outputs.buffers[index], &memory, LRT_LOCK_READ);
    emit_output(position, outputs.layouts[index].rank, outputs.layouts[index].dimensions, (Bytes){memory, bytes});
    LRT(UnlockTensorBuffer, outputs.buffers[index]);
}

static void profile(bool on) {
    static LrtProfileEvent *events;
    void *profiler;
    int count;
    LRT(CompiledModelGetProfiler, compiled, &profiler);
    if (on) {
        LRT(StartProfiler, profiler);
        return;
    }
    LRT(StopProfiler, profiler);
    LRT(GetNumProfilerEvents, profiler, &count);
    events = resize(events, (uint64_t)count, sizeof *events);
    if (count > 0) LRT(GetProfilerEvents, profiler, count, events);
    int64_t last_node = -1;
    for (const LrtProfileEvent *event = events; event < events + count; event++) {
        OpTime op = {event->name, (int64_t)event->subgraph, (int64_t)event->node, (int64_t)event->elapsed_us * 1000,
                     .inner = event->type != LRT_OP_EVENT, .parent = event->type == LRT_DELEGATE_OP_EVENT ? last_node : -1};
        if (event->type == LRT_OP_EVENT) last_node = record_op(op);
        else if (event->type == LRT_DELEGATE_OP_EVENT || event->type == LRT_DELEGATE_PROFILED_OP_EVENT) record_op(op);
    }
}

static void report_placement(void) {
    void *metrics;
    size_t count;
    int nodes;
    if (!lrt.CompiledModelGetDelegationMetrics || lrt.CompiledModelGetDelegationMetrics(compiled, &metrics) != 0) return;
    LRT(GetDelegationMetricsTotalNodeCount, metrics, &nodes);
    LRT(GetNumDelegationMetricsAccelerators, metrics, &count);
    for (size_t at = 0; at < count; at++) {
        void *accelerator;
        int hardware, delegated, partitions;
        LRT(GetDelegationMetricsAccelerator, metrics, at, &accelerator);
        LRT(GetAcceleratorDelegationMetricsHardwareType, accelerator, &hardware);
        LRT(GetAcceleratorDelegationMetricsDelegatedNodeCount, accelerator, &delegated);
        LRT(GetAcceleratorDelegationMetricsPartitionCount, accelerator, &partitions);
        event_begin("share");
        event_add_text("delegate", hardware & LRT_GPU ? "gpu" : hardware & LRT_NPU ? "npu" : "xnnpack");
        event_add(",\"delegated\":%d,\"partitions\":%d", delegated, partitions);
        event_end();
    }
    event_begin("nodes");
    event_add_number("count", nodes);
    event_end();
}

const Backend litert_backend = {
    open_runtime, start, set_input, invoke, reset_state, report_output, profile, report_placement,
};
