#include "litert_setup.h"

#include "backend.h"
#include "events.h"
#include "memory.h"
#include "litert_abi.h"
#include "system.h"

/* XNNPACK's flags replace its defaults, so those for 8-bit kernels are given again. */
enum { XNNPACK_8_BIT_KERNELS = 1 | 2, XNNPACK_FORCE_FP16 = 4 };
enum { PRECISION_FP16 = 1, PRECISION_FP32 = 2, PRECISION_FP16_WITH_FP32_SUMS = 3 };

LiteRt lrt;

void lrt_require(int status, const char *call) {
    if (status != 0) fail("failed", "LiteRt%s returned status %d.", call, status);
}

void open_litert(const Job *job) {
#define SYMBOL(required, name, parameters) {"LiteRt" #name, &lrt.name, required},
    const Symbol symbols[] = {LITERT_FUNCTIONS(SYMBOL)};
    static const char supported[] = "this runner supports LiteRT 2.1.6 to 2.4";
    void *library = open_library(job->runtime, 0);
    if (!find_function(library, "LiteRtCreateEnvironment")) fail("unavailable", "the library lacks the LiteRT 2 C API.");
    /* Calls changed their parameters under the same names in 2.1.6, the release that added this one. */
    if (!find_function(library, "LiteRtCreateModelFromFd")) fail("unavailable", "%s, and this is older.", supported);
    const char *missing = bind_symbols(library, symbols, sizeof symbols / sizeof *symbols);
    if (missing) fail("unavailable", "%s, and this has no %s.", supported, missing);
    const char *abi = NULL;
    if (lrt.GetRuntimeAbiVersion) LRT(GetRuntimeAbiVersion, &abi);
    if (abi && strncmp(abi, "1.", 2) != 0) fail("unavailable", "%s (ABI 1), and this has ABI %s.", supported, abi);
    /* 2.2 and 2.3 accept the reference mode and run the builtin kernels. Only 2.4, with its ABI version, is told apart.
       It is also the first that is known to have fp32 sums. */
    emit_runtime(job, abi ? format_text("ABI %s", abi) : "",
                 format_text("builtin%s xnnpack xnnpack:fp16 xnnpack:cache npu npu:libs npu:cache npu:mode profile gpu "
                             "gpu:precision gpu:cache gpu:cpu_nodes gpu:backend=opencl gpu:backend=opengl gpu:backend=webgpu",
                             abi ? " reference gpu:accumulate" : ""));
}

static int hardware(const Job *job) {
    return same(job->delegate, "gpu") ? LRT_GPU : same(job->delegate, "npu") ? LRT_NPU : LRT_CPU;
}

static LrtEnvironmentOption text_option(int tag, const char *text) {
    return (LrtEnvironmentOption){tag, {LRT_ANY_STRING, {.text = text}}};
}

static const char *folder_of(const char *path) {
    char *folder = format_text("%s", path);
    size_t end = strlen(folder);
    while (end > 0 && folder[end - 1] != '/') end--;
    folder[end] = '\0';
    return folder;
}

void *create_environment(const Job *job) {
    LrtEnvironmentOption options[5] = {
        text_option(LRT_LIBRARY_FOLDER, folder_of(job->gpu_library ? job->gpu_library : job->runtime)),
        /* Otherwise a CPU cell would also pay to load the GPU's library. */
        {LRT_ACCELERATORS_WANTED, {LRT_ANY_INTEGER, {.integer = LRT_CPU | hardware(job)}}},
        text_option(LRT_COMPILER_PLUGIN_FOLDER, job->npu_folder),
        text_option(LRT_DISPATCH_FOLDER, job->npu_folder),
        text_option(LRT_COMPILER_CACHE_FOLDER, job->cache_folder),
    };
    void *environment;
    LRT(CreateEnvironment, !job->npu_folder ? 2 : job->cache_folder ? 5 : 4, options, &environment);
    /* The runtime only warns of an accelerator that it cannot load, and then runs on the CPU. */
    size_t count;
    LRT(GetNumAccelerators, environment, &count);
    for (size_t at = 0; at < count; at++) {
        void *accelerator;
        int support;
        LRT(GetAccelerator, environment, at, &accelerator);
        LRT(GetAcceleratorHardwareSupport, accelerator, &support);
        if (support & hardware(job)) return environment;
    }
    fail("unavailable", "the runtime found no %s accelerator library that loads.", job->delegate);
}

static void keep_payload(void *payload) { (void)payload; }

static void add_toml(void *options, const char *identifier, char *toml) {
    void *opaque;
    LRT(CreateOpaqueOptions, identifier, toml, keep_payload, &opaque);
    LRT(AddOpaqueOptions, options, opaque);
}

static char *cpu_toml(const Job *job) {
    bool xnnpack = same(job->delegate, "xnnpack");
    bool plain = same(job->delegate, "builtin") || (job->plain_leftovers && !xnnpack);
    const char *mode = same(job->delegate, "reference") ? "reference" : plain ? "builtin" : NULL;
    char *toml = format_text("num_threads = %d\n", job->threads);
    /* XNNPACK is the default, and its mode's name differs between releases. */
    if (mode) toml = format_text("%skernel_mode = \"%s\"\n", toml, mode);
    if (xnnpack && job_option(job, "fp16")) {
        toml = format_text("%sflags = %d\n", toml, XNNPACK_8_BIT_KERNELS | XNNPACK_FORCE_FP16);
    }
    if (xnnpack && job->cache_folder) {
        toml = format_text("%sweight_cache_file_path = \"%s/weights.xnnpack\"\n", toml, job->cache_folder);
    }
    return toml;
}

static char *gpu_toml(const Job *job) {
    static const char *const backends[] = {"auto", "opencl", "webgpu", "opengl"};
    int half = job_option(job, "accumulate") ? PRECISION_FP16_WITH_FP32_SUMS : PRECISION_FP16;
    char *toml = format_text("precision = %d\n", same(job_option(job, "precision"), "fp16") ? half : PRECISION_FP32);
    for (int code = 0; code < 4; code++) {
        if (same(job_option(job, "backend"), backends[code])) toml = format_text("%sbackend = %d\n", toml, code);
    }
    if (!job->cache_folder) return toml;
    return format_text("%sserialization_dir = \"%s\"\nmodel_cache_key = \"model\"\nserialize_program_cache = true\n",
                       toml, job->cache_folder);
}

/* An option's key is VENDOR.KEY. Each vendor's plug-ins read one TOML text, filed under that name. */
static void add_vendor_options(void *options, const Job *job) {
    for (size_t first = 0; first < job->option_count; first++) {
        const char *key = job->option_keys[first], *dot = strstr(key, ".");
        if (!dot) continue;
        size_t prefix_bytes = (size_t)(dot - key) + 1;
        char *toml = format_text("%s", "");
        bool already_added = false;
        for (size_t at = 0; at < job->option_count; at++) {
            if (strncmp(job->option_keys[at], key, prefix_bytes) != 0) continue;
            already_added |= at < first;
            toml = format_text("%s%s = %s\n", toml, job->option_keys[at] + prefix_bytes, job->option_values[at]);
        }
        if (!already_added) add_toml(options, format_text("%.*s", (int)prefix_bytes - 1, key), toml);
    }
}

void *create_options(const Job *job) {
    bool known = hardware(job) != LRT_CPU || same(job->delegate, "builtin") || same(job->delegate, "reference");
    if (!known && !same(job->delegate, "xnnpack")) fail("unavailable", "LiteRT 2's C API has no %s.", job->delegate);
    void *options;
    LRT(CreateOptions, &options);
    LRT(SetOptionsHardwareAccelerators, options, LRT_CPU | hardware(job));
    /* The identifier changed in 2.4, and a release ignores the one that is not its own without a word. */
    add_toml(options, "xnnpack", cpu_toml(job));
    add_toml(options, "cpu_options", cpu_toml(job));
    if (hardware(job) == LRT_GPU) add_toml(options, "gpu_options", gpu_toml(job));
    if (hardware(job) == LRT_NPU) add_vendor_options(options, job);
    if (job->profile) add_toml(options, "runtime_options_string", format_text("enable_profiling = true\n"));
    return options;
}
