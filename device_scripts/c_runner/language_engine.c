#include "language_engine.h"

#include "backend.h"
#include "events.h"
#include "system.h"

LmFunctions lm;
void *engine;

/* C API 1.0 keeps the names of the functions and changes their signatures. Only it and later ones tell their version. */
static void refuse_other_signatures(void *library) {
    typedef int (*GetVersion)(int *major, int *minor, int *patch);
    GetVersion get_version = (GetVersion)find_function(library, "litert_lm_get_api_version");
    if (!get_version) return;
    int major = 0, minor = 0, patch = 0;
    get_version(&major, &minor, &patch);
    fail("unavailable", "its engine has LiteRT-LM's C API %d.%d.%d, whose calls differ from those of release 0.18 that "
         "this tool makes. Leave out --runtime, and that release is fetched.", major, minor, patch);
}

void bind_engine(const Job *job) {
#define SYMBOL(result, name, parameters) {"litert_lm_" #name, &lm.name, true},
    const Symbol symbols[] = {LM_FUNCTIONS(SYMBOL)};
    void *library = open_library(job->runtime, 0);
    refuse_other_signatures(library);
    const char *missing = bind_symbols(library, symbols, sizeof symbols / sizeof *symbols);
    if (missing) fail("unavailable", "the library lacks the C API of LiteRT-LM 0.18: it has no %s.", missing);
}

void *require(void *made) {
    const char *message = made ? NULL : lm.get_last_error_message();
    if (!made) fail("failed", "%s", message ? message : "the engine gave no reason.");
    return made;
}

static void *create_settings(const Job *job) {
    bool on_cpu = same(job->delegate, "xnnpack");
    void *settings = require(lm.engine_settings_create(job->model, on_cpu ? "cpu" : job->delegate, NULL, NULL));
    if (job->decode_tokens) {
        /* The engine then cuts or pads the prompt to its count, unless that is 0, and writes on past a stop token. */
        lm.engine_settings_enable_benchmark(settings);
        lm.engine_settings_set_num_prefill_tokens(settings, job->prefill_tokens);
        lm.engine_settings_set_num_decode_tokens(settings, job->decode_tokens);
    }
    lm.engine_settings_set_max_num_tokens(settings, job->context_tokens);
    /* By default it would write beside the model. */
    lm.engine_settings_set_cache_dir(settings, job->cache_folder ? job->cache_folder : ":nocache");
    if (on_cpu) lm.engine_settings_set_num_threads(settings, job->threads);
    if (job->npu_folder) lm.engine_settings_set_litert_dispatch_lib_dir(settings, job->npu_folder);
    if (same(job->delegate, "gpu")) {
        bool in_halves = same(job_option(job, "precision"), "fp16");
        lm.engine_settings_set_activation_data_type(settings, in_halves ? LM_FLOAT16 : LM_FLOAT32);
        /* Or else the end of start-up would be counted in the first reply. */
        lm.engine_settings_set_gpu_wait_for_weight_uploads(settings, true);
    }
    return settings;
}

void start_engine(const Job *job) {
    /* Only the log tells which delegate took the graph. It is quiet again before anything else is timed. */
    lm.set_min_log_level(LM_LOG_VERBOSE);
    step_begin(STEP_LOAD);
    engine = require(lm.engine_create(create_settings(job)));
    step_end();
    lm.set_min_log_level(LM_LOG_ERROR);
}

void *raw_session_config(void) {
    void *config = require(lm.session_config_create());
    lm.session_config_set_apply_prompt_template(config, false);
    return config;
}
