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

typedef struct {
    void *environment, *compiled, *signature;
    size_t signature_index;
    Side inputs, outputs;
} Loaded;

static const Job *job;
static Loaded stages[MOST_STAGES], *own;

static void select_stage(const Job *stage) {
    job = stage;
    own = &stages[stage->index];
}

static void open_runtime(const Job *given) { open_litert(job = given); }

static void find_signature(void *model) {
    size_t count;
    LRT(GetNumModelSignatures, model, &count);
    for (own->signature_index = 0; own->signature_index < count; own->signature_index++) {
        const char *key;
        LRT(GetModelSignature, model, own->signature_index, &own->signature);
        LRT(GetSignatureKey, own->signature, &key);
        /* The runtime makes up a signature for a model that has none. */
        if (!job->signature[0] || same(key, job->signature)) return;
    }
    fail("job", "the model has no signature %s", job->signature);
}

static Side match_ports(const Port *ports, size_t count, int (*get_count)(void *, size_t *),
                        int (*get_name)(void *, size_t, const char **)) {
    Side side = {0};
    lrt_require(get_count(own->signature, &side.count), "GetNumSignatureInputs");
    if (count != side.count) fail("job", "the job's inputs and outputs are not the model's");
    side.indices = resize(NULL, count, sizeof *side.indices);
    side.layouts = resize(NULL, count, sizeof *side.layouts);
    /* The runtime fills in only the rank and the dimensions, and reads the rest. */
    memset(side.layouts, 0, count * sizeof *side.layouts);
    side.buffers = resize(NULL, count, sizeof *side.buffers);
    side.on_host = resize(NULL, count, sizeof *side.on_host);
    for (size_t position = 0; position < count; position++) {
        const char *dtype = ports[position].dtype;
        if (same(dtype, "string") || same(dtype, "complex128")) fail("unavailable",
            "LiteRT 2's C API has no %s tensors.", dtype);
        side.indices[position] = position;
        for (size_t index = 0; index < count && ports[position].name[0]; index++) {
            const char *name;
            lrt_require(get_name(own->signature, index, &name), "GetSignatureInputName");
            if (same(name, ports[position].name)) side.indices[position] = index;
        }
    }
    return side;
}

static void resize_input(size_t position) {
    const Port *port = &job->inputs[position];
    size_t index = own->inputs.indices[position];
    LrtLayout *layout = &own->inputs.layouts[index];
    LRT(GetCompiledModelInputTensorLayout, own->compiled, own->signature_index, index, layout);
    bool equal = layout->rank == port->rank;
    for (int axis = 0; equal && axis < port->rank; axis++) equal = layout->dimensions[axis] == port->dimensions[axis];
    if (equal) return;
    /* This API compiles before it can resize. XNNPACK follows a resize; the others would undo their work. */
    if (same(job->delegate, "gpu") || same(job->delegate, "npu")) {
        fail("unavailable", "LiteRT 2 compiles for the %s at the model's own shapes: convert the model at this shape.",
             job->delegate);
    }
    LRT(CompiledModelResizeInputTensorNonStrict, own->compiled, own->signature_index, index, port->dimensions,
        (size_t)port->rank);
    LRT(GetCompiledModelInputTensorLayout, own->compiled, own->signature_index, index, layout);
}

static void create_buffers(Side *side, int (*get_tensor)(void *, size_t, void **),
                           int (*get_requirements)(void *, size_t, size_t, void **)) {
    for (size_t index = 0; index < side->count; index++) {
        void *tensor, *requirements;
        LrtTensorType type = {0};
        int kind;
        lrt_require(get_tensor(own->signature, index, &tensor), "GetSignatureInputTensorByIndex");
        LRT(GetRankedTensorType, tensor, &type);
        /* The model's own type has -1 for each dynamic dimension. */
        type.layout = side->layouts[index];
        lrt_require(get_requirements(own->compiled, own->signature_index, index, &requirements), "GetBufferRequirements");
        LRT(CreateManagedTensorBufferFromRequirements, own->environment, &type, requirements, &side->buffers[index]);
        LRT(GetTensorBufferType, side->buffers[index], &kind);
        side->on_host[index] = kind == LRT_HOST_MEMORY;
    }
}

static void start(void) {
    void *model;
    bool delegated = !same(job->delegate, "builtin") && !same(job->delegate, "reference");
    step_begin(delegated ? STEP_DELEGATE : STEP_LOAD);
    own->environment = create_environment(job);
    step_end();
    step_begin(STEP_LOAD);
    LRT(CreateModelFromFile, own->environment, job->model, &model);
    find_signature(model);
    own->inputs = match_ports(job->inputs, job->input_count, lrt.GetNumSignatureInputs, lrt.GetSignatureInputName);
    own->outputs = match_ports(job->outputs, job->output_count, lrt.GetNumSignatureOutputs, lrt.GetSignatureOutputName);
    step_end();
    step_begin(delegated ? STEP_DELEGATE : STEP_LOAD);
    LRT(CreateCompiledModel, own->environment, model, create_options(job), &own->compiled);
    step_end();
    step_begin(STEP_ALLOCATE);
    for (size_t position = 0; position < own->inputs.count; position++) resize_input(position);
    LRT(GetCompiledModelOutputTensorLayouts, own->compiled, own->signature_index, own->outputs.count,
        own->outputs.layouts, true);
    create_buffers(&own->inputs, lrt.GetSignatureInputTensorByIndex, lrt.GetCompiledModelInputBufferRequirements);
    create_buffers(&own->outputs, lrt.GetSignatureOutputTensorByIndex, lrt.GetCompiledModelOutputBufferRequirements);
    step_end();
}

static void set_input(size_t position, Bytes value) {
    void *buffer = own->inputs.buffers[own->inputs.indices[position]], *memory;
    size_t bytes;
    LRT(GetTensorBufferPackedSize, buffer, &bytes);
    if (bytes != value.bytes) fail("job", "input %zu takes %zu bytes and the data has %zu", position, bytes, value.bytes);
    LRT(LockTensorBuffer, buffer, &memory, LRT_LOCK_WRITE);
    memcpy(memory, value.data, bytes);
    LRT(UnlockTensorBuffer, buffer);
}

static int invoke(void) {
    int status = lrt.RunCompiledModel(own->compiled, own->signature_index, own->inputs.count, own->inputs.buffers,
        own->outputs.count, own->outputs.buffers);
    /* That call returns as soon as the GPU has been given its work. Only locking an output waits for the result. */
    for (size_t index = 0; status == 0 && index < own->outputs.count; index++) {
        void *memory;
        if (own->outputs.on_host[index]) continue;
        status = lrt.LockTensorBuffer(own->outputs.buffers[index], &memory, LRT_LOCK_READ);
        if (status == 0) status = lrt.UnlockTensorBuffer(own->outputs.buffers[index]);
    }
    return status;
}

/* This API refuses models with variable tensors, so there is none to reset. */
static void reset_state(void) {}

static void report_output(size_t position) {
    size_t index = own->outputs.indices[position], bytes;
    void *memory;
    LRT(GetTensorBufferPackedSize, own->outputs.buffers[index], &bytes);
    LRT(LockTensorBuffer, own->outputs.buffers[index], &memory, LRT_LOCK_READ);
    emit_output(position, own->outputs.layouts[index].rank, own->outputs.layouts[index].dimensions, (Bytes){memory, bytes});
    LRT(UnlockTensorBuffer, own->outputs.buffers[index]);
}

static void profile(bool on) {
    static LrtProfileEvent *events;
    void *profiler;
    int count;
    LRT(CompiledModelGetProfiler, own->compiled, &profiler);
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
    if (!lrt.CompiledModelGetDelegationMetrics || lrt.CompiledModelGetDelegationMetrics(own->compiled,
        &metrics) != 0) return;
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
    open_runtime, select_stage, start, set_input, invoke, reset_state, report_output, profile, report_placement, NULL, NULL, NULL,
};
