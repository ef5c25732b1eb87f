#include "tflite_delegates.h"

#include "events.h"
#include "memory.h"
#include "system.h"
#include "tflite_options.h"

/* Option structs have no size field and grow between releases, so every one is received into this. */
typedef union {
    XnnpackOptions xnnpack;
    OldXnnpackOptions old_xnnpack;
    GpuOptions gpu;
    NnapiOptions nnapi;
    uint32_t words[256];
} Options;

/* A struct is returned through a hidden pointer, unless it fits in two registers, as XNNPACK's did until 2.11.
 * This passes the pointer and also takes the registers, so it is right for either. */
#if defined(__aarch64__)
typedef struct { uint64_t first, second; } Registers;
Registers call_for_struct(Function function, Options *result);
__asm__(".text\n.type call_for_struct, %function\ncall_for_struct:\nmov x8, x1\nmov x16, x0\nbr x16\n");
#else
#if defined(__x86_64__)
typedef struct { uint64_t first, second; } Registers;
#else
typedef uint32_t Registers;
#endif
static Registers call_for_struct(Function function, Options *result) {
    return ((Registers (*)(Options *))function)(result);
}
#endif

static bool receive_defaults(void *library, const char *name, Options *options) {
    const uint32_t untouched = 0xA5A5A5A5;
    Function function = find_function(library, name);
    *options = (Options){.words = {untouched}};
    if (!function) return false;
    Registers registers = call_for_struct(function, options);
    if (options->words[0] == untouched) memcpy(options, &registers, sizeof registers);
    return true;
}

static void *create(void *library, const char *name, const Options *options) {
    Function function = find_function(library, name);
    void *delegate = function ? ((void *(*)(const Options *))function)(options) : NULL;
    if (!delegate) fail("unavailable", function ? "%s gave no delegate." : "this runtime has no %s.", name);
    return delegate;
}

static void require_defaults(void *library, const char *name, Options *options) {
    if (!receive_defaults(library, name, options)) fail("unavailable", "this runtime has no %s.", name);
}

/* The release that moved `flags` also appended a descriptor whose default is -1, which tells the layouts apart. */
static bool has_new_layout(const Options *options) { return options->xnnpack.cache_descriptor == -1; }

/* The old layout ignored this flag at first, and only a release that can report its flags is known to obey it. */
static bool has_fp16(void *library, const Options *options) {
    return has_new_layout(options) || find_function(library, "TfLiteXNNPackDelegateGetFlags");
}

static void *create_xnnpack(void *library, const Job *job, bool with_options) {
    Options options;
    require_defaults(library, "TfLiteXNNPackDelegateOptionsDefault", &options);
    /* The interpreter's thread count does not reach XNNPACK. */
    options.xnnpack.threads = job->threads;
    if (with_options && job_option(job, "fp16")) {
        if (!has_fp16(library, &options)) fail("unavailable", "this runtime's XNNPACK has no fp16 option.");
        *(has_new_layout(&options) ? &options.xnnpack.flags : &options.old_xnnpack.flags) |= XNNPACK_FORCE_FP16;
    }
    if (with_options && job->cache_folder) {
        if (!has_new_layout(&options)) fail("unavailable", "this runtime's XNNPACK has no weight cache.");
        options.xnnpack.cache_path = format_text("%s/weights.xnnpack", job->cache_folder);
    }
    return create(library, "TfLiteXNNPackDelegateCreate", &options);
}

static int partitions(const Job *job, int runtime_default) {
    const char *given = job_option(job, "partitions");
    return given ? (int)parse_number(given, 0, INT32_MAX) : runtime_default;
}

static void *create_gpu(void *runtime, const Job *job) {
    void *library = job->gpu_library ? open_library(job->gpu_library, 0) : runtime;
    const char *backend = job_option(job, "backend");
    bool fp16 = same(job_option(job, "precision"), "fp16");
    Options options;
    require_defaults(library, "TfLiteGpuDelegateOptionsV2Default", &options);
    GpuOptions *gpu = &options.gpu;
    /* The first field overrides the priorities in some releases and is ignored in others, so both are set. */
    gpu->precision_loss_allowed = fp16;
    gpu->priorities[0] = fp16 ? GPU_MIN_LATENCY : GPU_MAX_PRECISION;
    if (job_option(job, "accumulate")) {
        /* OpenCL sums in fp32 when precision is the second priority. OpenGL would ignore that without a word. */
        if (same(backend, "opengl")) fail("unavailable", "this GPU delegate has fp32 sums on OpenCL alone.");
        backend = "opencl";
        gpu->precision_loss_allowed = GPU_BY_PRIORITIES;
        gpu->priorities[1] = GPU_MAX_PRECISION;
    }
    if (job_option(job, "sustained")) gpu->preference = GPU_SUSTAINED_SPEED;
    if (backend) gpu->flags |= same(backend, "opencl") ? GPU_OPENCL_ONLY : GPU_OPENGL_ONLY;
    gpu->most_partitions = partitions(job, gpu->most_partitions);
    if (job->cache_folder) {
        gpu->flags |= GPU_SERIALISE;
        gpu->cache_folder = job->cache_folder;
        gpu->model_token = "model";
    }
    return create(library, "TfLiteGpuDelegateV2Create", &options);
}

static void *create_nnapi(void *library, const Job *job) {
    static const char *const preferences[] = {"low_power", "fast_single_answer", "sustained_speed"};
    Options options;
    require_defaults(library, "TfLiteNnapiDelegateOptionsDefault", &options);
    for (int code = 0; code < 3; code++) {
        if (same(job_option(job, "preference"), preferences[code])) options.nnapi.preference = code;
    }
    options.nnapi.accelerator = job_option(job, "accelerator");
    options.nnapi.allow_fp16 = job_option(job, "fp16") != NULL;
    options.nnapi.most_partitions = partitions(job, options.nnapi.most_partitions);
    return create(library, "TfLiteNnapiDelegateCreate", &options);
}

static void collect(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    log_collect(format, arguments);
    va_end(arguments);
}

static void report_plugin_error(const char *message) { collect("%s", message); }

static void *create_external(const Job *job) {
    typedef void *(*CreatePlugin)(const char **keys, const char **values, size_t count, void (*report)(const char *));
    typedef int64_t (*CreateFlex)(void *java, void *java_class);
    void *library = open_library(job->delegate_library, 0);
    CreatePlugin plugin = (CreatePlugin)find_function(library, "tflite_plugin_create_delegate");
    /* Google's Flex library for Android has only this entry point, which uses neither argument. */
    CreateFlex flex = (CreateFlex)find_function(library, "Java_org_tensorflow_lite_flex_FlexDelegate_nativeCreateDelegate");
    if (!plugin && !flex) fail("unavailable", "the library is no delegate: it has no tflite_plugin_create_delegate.");
    void *delegate = plugin ? plugin(job->option_keys, job->option_values, job->option_count, report_plugin_error)
                            : (void *)(intptr_t)flex(NULL, NULL);
    if (!delegate) fail("unavailable", "the plug-in gave no delegate.");
    return delegate;
}

void *create_delegate(void *library, const Job *job, const char *name) {
    if (!same(job->delegate, name)) {
        return find_function(library, "TfLiteXNNPackDelegateCreate") ? create_xnnpack(library, job, false) : NULL;
    }
    if (same(name, "xnnpack")) return create_xnnpack(library, job, true);
    if (same(name, "gpu")) return create_gpu(library, job);
    if (same(name, "nnapi")) return create_nnapi(library, job);
    if (same(name, "external")) return create_external(job);
    fail("unavailable", "the classic C API has no %s.", name);
}

const char *delegate_capabilities(void *library, const Job *job) {
    Options options;
    bool xnnpack = receive_defaults(library, "TfLiteXNNPackDelegateOptionsDefault", &options);
    bool gpu = job->gpu_library || find_function(library, "TfLiteGpuDelegateV2Create");
    bool nnapi = find_function(library, "TfLiteNnapiDelegateCreate");
    return format_text(" external%s%s%s%s%s", xnnpack ? " xnnpack" : "",
                       xnnpack && has_fp16(library, &options) ? " xnnpack:fp16" : "",
                       xnnpack && has_new_layout(&options) ? " xnnpack:cache" : "",
                       gpu ? " gpu gpu:precision gpu:accumulate gpu:sustained gpu:cache gpu:partitions gpu:backend=opencl gpu:backend=opengl" : "",
                       nnapi ? " nnapi nnapi:accelerator nnapi:preference nnapi:fp16 nnapi:partitions" : "");
}
