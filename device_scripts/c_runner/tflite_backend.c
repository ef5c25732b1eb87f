/* The back end for the classic TFLite C API. */
#include "backend.h"
#include "events.h"
#include "memory.h"
#include "system.h"
#include "tflite_delegates.h"
#include "tflite_watch.h"

enum { STATUS_ERROR = 1, TYPE_STRING = 5, ALLOCATION_DYNAMIC = 4 };

#define FIELD(required, result, name, parameters) result (*name) parameters;
static struct { TFLITE_FUNCTIONS(FIELD) } tf;

typedef struct {
    void *interpreter;
    /* Only for subgraphs after the first, so that runtimes older than signatures run everything else. */
    void *signature;
} Loaded;

static const Job *job;
static void *library;
static Loaded stages[MOST_STAGES], *own;

static void select_stage(const Job *stage) {
    job = stage;
    own = &stages[stage->index];
}

static void open_runtime(const Job *given) {
#define SYMBOL(required, result, name, parameters) {"TfLite" #name, &tf.name, required},
    const Symbol symbols[] = {TFLITE_FUNCTIONS(SYMBOL)};
    job = given;
    /* Global, because plug-ins and custom ops call back into the runtime. */
    library = open_library(job->runtime, RTLD_GLOBAL);
    const char *missing = bind_symbols(library, symbols, sizeof symbols / sizeof *symbols);
    if (missing) fail("unavailable", "the library lacks the TFLite C API: it has no %s.", missing);
    /* Without that call a delegate is applied before inputs can be resized, and cannot be observed. */
    const char *delegates = tf.InterpreterModifyGraphWithDelegate ? delegate_capabilities(library, job) : "";
    emit_runtime(job, tf.Version ? tf.Version() : "",
                 format_text("builtin%s%s%s", delegates, tf.InterpreterOptionsSetTelemetryProfiler ? " profile" : "",
                             tf.InterpreterOptionsAddCustomOp ? " custom_ops" : ""));
}

static void report_error(void *data, const char *format, va_list arguments) {
    (void)data;
    log_collect(format, arguments);
}

static void require(int status) {
    if (status != 0) fail("failed", "the runtime returned status %d.", status);
}

static TfTensor *input_tensor(size_t position) {
    TfTensor *tensor = own->signature ? tf.SignatureRunnerGetInputTensor(own->signature, job->inputs[position].name)
                                 : tf.InterpreterGetInputTensor(own->interpreter, (int32_t)position);
    if (!tensor) fail("job", "the model has no input %zu", position);
    return tensor;
}

static void resize_input(size_t position) {
    const Port *port = &job->inputs[position];
    const TfIntArray *shape = input_tensor(position)->dims;
    bool equal = shape->size == port->rank;
    for (int axis = 0; equal && axis < port->rank; axis++) equal = shape->data[axis] == port->dimensions[axis];
    if (equal) return;
    require(own->signature ? tf.SignatureRunnerResizeInputTensor(own->signature, port->name, port->dimensions, port->rank)
                      : tf.InterpreterResizeInputTensor(own->interpreter, (int32_t)position, port->dimensions, port->rank));
}

static void register_custom_ops(void *options) {
    typedef void (*AddOp)(void *, const char *, const void *, int32_t, int32_t);
    Function entry = find_function(open_library(job->custom_ops, 0), "tflite_harness_register_ops");
    if (!entry) fail("unavailable", "the library of custom ops has no tflite_harness_register_ops.");
    if (!tf.InterpreterOptionsAddCustomOp) fail("unavailable", "this runtime cannot take custom ops.");
    ((void (*)(void *, AddOp))entry)(options, tf.InterpreterOptionsAddCustomOp);
}

static void load(void) {
    void *options = tf.InterpreterOptionsCreate();
    tf.InterpreterOptionsSetNumThreads(options, job->threads);
    if (tf.InterpreterOptionsSetErrorReporter) tf.InterpreterOptionsSetErrorReporter(options, report_error, NULL);
    if (job->custom_ops) register_custom_ops(options);
    if (job->profile) {
        if (!tf.InterpreterOptionsSetTelemetryProfiler) fail("unavailable", "this runtime has no profiler.");
        tf.InterpreterOptionsSetTelemetryProfiler(options, &op_profiler);
    }
    void *model = tf.ModelCreateFromFileWithErrorReporter
                      ? tf.ModelCreateFromFileWithErrorReporter(job->model, report_error, NULL)
                      : tf.ModelCreateFromFile(job->model);
    own->interpreter = model ? tf.InterpreterCreate(model, options) : NULL;
    if (!own->interpreter) fail("failed", "the runtime refused the model.");
    if (job->subgraph != 0) {
        if (!tf.InterpreterGetSignatureRunner) fail("unavailable", "this runtime runs only a model's first signature.");
        own->signature = tf.InterpreterGetSignatureRunner(own->interpreter, job->signature);
        if (!own->signature) fail("job", "the model has no signature %s", job->signature);
    } else if (job->input_count != (size_t)tf.InterpreterGetInputTensorCount(own->interpreter) ||
               job->output_count > (size_t)tf.InterpreterGetOutputTensorCount(own->interpreter)) {
        fail("job", "the job's inputs and outputs are not the model's");
    }
    for (size_t position = 0; position < job->input_count; position++) resize_input(position);
}

static void apply(const char *name) {
    if (!tf.InterpreterModifyGraphWithDelegate) fail("unavailable", "this runtime is too old for %s here.", name);
    step_begin(STEP_DELEGATE);
    void *delegate = create_delegate(library, job, name);
    /* After any other status the runtime has restored the graph, and the plan will show it. */
    if (delegate && tf.InterpreterModifyGraphWithDelegate(own->interpreter, delegate) == STATUS_ERROR) require(STATUS_ERROR);
    step_end();
}

static void start(void) {
    step_begin(STEP_LOAD);
    load();
    step_end();
    /* Unlike the Java and Python APIs, this one applies no delegate by itself. */
    if (!same(job->delegate, "builtin")) apply(job->delegate);
    if (!same(job->delegate, "builtin") && !same(job->delegate, "xnnpack")) {
        report_plan(tf.InterpreterModifyGraphWithDelegate, own->interpreter, job->delegate);
        if (!job->plain_leftovers) apply("xnnpack");
    }
    step_begin(STEP_ALLOCATE);
    require(own->signature ? tf.SignatureRunnerAllocateTensors(own->signature)
                           : tf.InterpreterAllocateTensors(own->interpreter));
    step_end();
}

static void set_input(size_t position, Bytes value) {
    TfTensor *tensor = input_tensor(position);
    if (tensor->type == TYPE_STRING && tensor->bytes != value.bytes) {
        if (!tf.TensorRealloc) fail("unavailable", "this runtime's C API cannot take strings.");
        tensor->allocation_type = ALLOCATION_DYNAMIC;
        tf.TensorRealloc(value.bytes, tensor);
    }
    if (tensor->bytes != value.bytes) {
        fail("job", "input %zu takes %zu bytes and the data has %zu", position, tensor->bytes, value.bytes);
    }
    if (!tensor->data && value.bytes) fail("failed", "the runtime left input %zu unallocated.", position);
    if (value.bytes) memcpy(tensor->data, value.data, value.bytes);
}

static int invoke(void) {
    return own->signature ? tf.SignatureRunnerInvoke(own->signature) : tf.InterpreterInvoke(own->interpreter);
}

static void reset_state(void) {
    if (tf.InterpreterResetVariableTensors) tf.InterpreterResetVariableTensors(own->interpreter);
}

static void report_output(size_t position) {
    const TfTensor *tensor = own->signature ? tf.SignatureRunnerGetOutputTensor(own->signature, job->outputs[position].name)
                                       : tf.InterpreterGetOutputTensor(own->interpreter, (int32_t)position);
    if (!tensor || !tensor->dims) emit_output(position, 0, NULL, (Bytes){0});
    else emit_output(position, tensor->dims->size, tensor->dims->data, (Bytes){tensor->data, tensor->bytes});
}

static void report_placement(void) { report_plan(tf.InterpreterModifyGraphWithDelegate, own->interpreter, "all"); }

const Backend tflite_backend = {
    open_runtime, select_stage, start, set_input, invoke, reset_state, report_output, set_profiling, report_placement, NULL, NULL, NULL,
};
