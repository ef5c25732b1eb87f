/* The back end for LiteRT-LM's engine. One inference is one reply: the prompt is read, and then tokens are written. */
#include "backend.h"
#include "events.h"
#include "language_abi.h"
#include "memory.h"
#include "system.h"

#define FIELD(result, name, parameters) result (*name) parameters;
static struct { LM_FUNCTIONS(FIELD) } lm;

static const Job *job;
static void *engine, *session, *prompt;
/* The engine's thread fills these in, and then writes to the pipe. */
static int64_t asked_ns, first_chunk_ns;
static char complaint[512];
static int ended[2];

static void open_runtime(const Job *given) {
#define SYMBOL(result, name, parameters) {"litert_lm_" #name, &lm.name, true},
    const Symbol symbols[] = {LM_FUNCTIONS(SYMBOL)};
    const char *missing = bind_symbols(open_library(given->runtime, 0), symbols, sizeof symbols / sizeof *symbols);
    if (missing) fail("unavailable", "the library lacks the C API of LiteRT-LM 0.18: it has no %s.", missing);
    emit_runtime(given, "", "xnnpack xnnpack:cache gpu gpu:precision gpu:cache npu npu:libs");
}

static void select_stage(const Job *stage) { job = stage; }

static void *require(void *made) {
    const char *message = made ? NULL : lm.get_last_error_message();
    if (!made) fail("failed", "%s", message ? message : "the engine gave no reason.");
    return made;
}

static void *create_settings(void) {
    bool on_cpu = same(job->delegate, "xnnpack");
    void *settings = require(lm.engine_settings_create(job->model, on_cpu ? "cpu" : job->delegate, NULL, NULL));
    /* The engine then cuts or pads the prompt to its count, unless that is 0, and writes on past a stop token. */
    lm.engine_settings_enable_benchmark(settings);
    lm.engine_settings_set_num_prefill_tokens(settings, job->prefill_tokens);
    lm.engine_settings_set_num_decode_tokens(settings, job->decode_tokens);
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

static void start(void) {
    if (pipe(ended) != 0) fail("failed", "cannot make a pipe");
    /* Only the log tells which delegate took the graph. It is quiet again before anything else is timed. */
    lm.set_min_log_level(LM_LOG_VERBOSE);
    step_begin(STEP_LOAD);
    engine = require(lm.engine_create(create_settings()));
    step_end();
    lm.set_min_log_level(LM_LOG_ERROR);
    prompt = require(lm.input_data_create(LM_TEXT_INPUT, job->prompt, strlen(job->prompt)));
}

/* Each reply starts a conversation, with an empty context. */
static void new_session(void) {
    if (session) lm.session_delete(session);
    session = require(lm.engine_create_session(engine, NULL));
}

static void on_chunk(void *user, const void *chunk) {
    (void)user;
    if (!first_chunk_ns) first_chunk_ns = now_ns();
    const char *error = lm.stream_chunk_get_error(chunk);
    if (error) snprintf(complaint, sizeof complaint, "%s", error);
    if ((error || lm.stream_chunk_is_final(chunk)) && write(ended[1], ".", 1) != 1) _exit(1);
}

static int invoke(void) {
    char signal;
    first_chunk_ns = 0;
    complaint[0] = '\0';
    asked_ns = now_ns();
    int status = lm.session_generate_content_stream(session, &prompt, 1, on_chunk, NULL);
    while (status == 0 && read(ended[0], &signal, 1) < 0 && errno == EINTR) continue;
    return status;
}

static void add_rate(const char *key, double tokens_per_s) {
    /* JSON has no infinity and no NaN. */
    event_add(",\"%s\":%.9g", key, tokens_per_s > 0 && tokens_per_s < 1e18 ? tokens_per_s : 0);
}

/* The call succeeds even where the reply did not, so the counts are what tells. */
static void report_reply(void) {
    void *info = require(lm.session_get_benchmark_info(session));
    int prefilled = lm.benchmark_info_get_prefill_token_count_at(info, 0);
    int decoded = lm.benchmark_info_get_decode_token_count_at(info, 0);
    bool context_is_full = strstr(complaint, "Max number of tokens");
    if (prefilled <= 0 || decoded <= 0 || (complaint[0] && !context_is_full)) {
        fail("failed", "%s", complaint[0] ? complaint : "the engine wrote no token.");
    }
    event_begin("reply");
    event_add_number("first_token_ns", first_chunk_ns - asked_ns);
    event_add_number("prefill_tokens", prefilled);
    event_add_number("decode_tokens", decoded);
    add_rate("prefill_tokens_per_s", lm.benchmark_info_get_prefill_tokens_per_sec_at(info, 0));
    add_rate("decode_tokens_per_s", lm.benchmark_info_get_decode_tokens_per_sec_at(info, 0));
    event_end();
    lm.benchmark_info_delete(info);
}

static void reset_state(void) {}

/* The log-probability of each token of a text that follows the prompt. Unlike a reply, these cannot run apart. */
static void report_output(size_t position) {
    const char *text = job_option(job, "scored_text");
    if (!text) fail("job", "outputs need the option: scored_text");
    step_begin(STEP_INVOKE);
    new_session();
    if (lm.session_run_prefill(session, &prompt, 1) != 0) require(NULL);
    void *scored = require(lm.session_run_text_scoring(session, &text, 1, true));
    step_end();
    int count = lm.responses_get_num_token_scores_at(scored, 0);
    emit_output(position, 1, &count, (Bytes){lm.responses_get_token_scores_at(scored, 0), (size_t)count * sizeof(float)});
}

static void set_input(size_t position, Bytes value) {
    (void)value;
    fail("job", "a language model takes a prompt, and no input %zu", position);
}

const Backend language_backend = {
    open_runtime, select_stage, start, set_input, invoke, reset_state, report_output, NULL, NULL, new_session, report_reply,
};
