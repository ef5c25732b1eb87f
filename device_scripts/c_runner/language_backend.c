/* The back end for LiteRT-LM's engine. One inference is one reply: the prompt is read, and then tokens are written. */
#include "backend.h"
#include "events.h"
#include "language_engine.h"
#include "language_scores.h"
#include "memory.h"
#include "system.h"

static const Job *job;
/* Only a conversation applies the file's template, and it takes a message. A session takes the raw prompt. */
static void *conversation, *session, *raw_config, *raw_prompt;
static const char *message;
/* The engine's thread fills these in, and then writes to the pipe. */
static int64_t asked_ns, first_text_ns;
static char complaint[512];
static int ended[2];

static void open_runtime(const Job *given) {
    bind_engine(given);
    emit_runtime(given, "", "xnnpack xnnpack:cache gpu gpu:precision gpu:cache npu npu:libs");
}

static void select_stage(const Job *stage) { job = stage; }

static const char *as_a_message(const char *text) {
    enum { LONGEST_ESCAPE = 6 };
    char *escaped = resize(NULL, strlen(text) + 1, LONGEST_ESCAPE), *end = escaped;
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < 0x20 || *at == '"' || *at == '\\') end += snprintf(end, LONGEST_ESCAPE + 1, "\\u%04x", *at);
        else *end++ = (char)*at;
    }
    *end = '\0';
    return format_text("{\"role\":\"user\",\"content\":\"%s\"}", escaped);
}

static void close_context(void) {
    if (conversation) lm.conversation_delete(conversation);
    if (session) lm.session_delete(session);
    conversation = session = NULL;
}

/* Each reply starts with an empty context. Without a configuration, it has the file's own settings. */
static void open_context(void *session_config) {
    close_context();
    if (!job->chat) {
        session = require(lm.engine_create_session(engine, session_config ? session_config : raw_config));
        return;
    }
    void *config = session_config ? require(lm.conversation_config_create()) : NULL;
    if (config) lm.conversation_config_set_session_config(config, session_config);
    conversation = require(lm.conversation_create(engine, config));
}

static void open_plain_context(void) { open_context(NULL); }

/* The engine starts well with a broken template, so that is tried in a step of its own. */
static void try_template(void) {
    announce_step("template");
    open_plain_context();
    if (!lm.conversation_render_message_to_string(conversation, message)) require(NULL);
    close_context();
}

static void start(void) {
    if (pipe(ended) != 0) fail("failed", "cannot make a pipe");
    start_engine(job);
    if (job->chat) {
        message = as_a_message(job->prompt);
        try_template();
    } else {
        raw_config = raw_session_config();
        raw_prompt = require(lm.input_data_create(LM_TEXT_INPUT, job->prompt, strlen(job->prompt)));
    }
}

/* After a stop token the engine writes on in silence, and its last chunk has no text. A conversation's chunks are JSON. */
static bool has_text(const char *chunk) { return chunk && chunk[0] && !(job->chat && strstr(chunk, "\"text\":\"\"")); }

static void time_chunk(void *user, const void *chunk) {
    (void)user;
    if (!first_text_ns && has_text(lm.stream_chunk_get_text(chunk))) first_text_ns = now_ns();
    const char *error = lm.stream_chunk_get_error(chunk);
    if (error) snprintf(complaint, sizeof complaint, "%s", error);
    if ((error || lm.stream_chunk_is_final(chunk)) && write(ended[1], ".", 1) != 1) _exit(1);
}

static int ask(LmCallback on_chunk) {
    char signal;
    first_text_ns = 0;
    complaint[0] = '\0';
    asked_ns = now_ns();
    int status = job->chat ? lm.conversation_send_message_stream(conversation, message, NULL, NULL, on_chunk, NULL)
                           : lm.session_generate_content_stream(session, &raw_prompt, 1, on_chunk, NULL);
    while (status == 0 && read(ended[0], &signal, 1) < 0 && errno == EINTR) continue;
    return status;
}

static int invoke(void) {
    if (ask(time_chunk) != 0) require(NULL);
    return 0;
}

static void add_rate(const char *key, double tokens_per_s) {
    /* JSON has no infinity and no NaN. */
    event_add(",\"%s\":%.9g", key, tokens_per_s > 0 && tokens_per_s < 1e18 ? tokens_per_s : 0);
}

/* The call succeeds even where the reply did not, so the counts are what tells. */
static void report_reply(void) {
    if (complaint[0] && !strstr(complaint, "Max number of tokens")) fail("failed", "%s", complaint);
    void *info = require(job->chat ? lm.conversation_get_benchmark_info(conversation) : lm.session_get_benchmark_info(session));
    int prefilled = 0, decoded = lm.benchmark_info_get_decode_token_count_at(info, 0);
    double prefill_s = 0;
    /* The engine may read a template's closing words in a turn of their own. */
    for (int turn = 0; turn < lm.benchmark_info_get_num_prefill_turns(info); turn++) {
        int tokens = lm.benchmark_info_get_prefill_token_count_at(info, turn);
        prefilled += tokens;
        if (tokens > 0) prefill_s += tokens / lm.benchmark_info_get_prefill_tokens_per_sec_at(info, turn);
    }
    if (prefilled <= 0 || decoded <= 0) fail("failed", "%s", complaint[0] ? complaint : "the engine wrote no token.");
    event_begin("reply");
    event_add_number("first_token_ns", first_text_ns ? first_text_ns - asked_ns : -1);
    event_add_number("prefill_tokens", prefilled);
    event_add_number("decode_tokens", decoded);
    add_rate("prefill_tokens_per_s", prefilled / prefill_s);
    add_rate("decode_tokens_per_s", lm.benchmark_info_get_decode_tokens_per_sec_at(info, 0));
    event_end();
    lm.benchmark_info_delete(info);
}

/* The main thread waits meanwhile, so the engine's may write events. */
static void forward_chunk(void *user, const void *chunk) {
    const char *text = lm.stream_chunk_get_text(chunk);
    if (has_text(text)) {
        event_begin("chunk");
        event_add_text("text", text);
        event_end();
    }
    time_chunk(user, chunk);
}

/* An untimed reply. It takes the likeliest token each time, so that two versions do not differ by chance. */
static void report_answer(int most_tokens) {
    announce_step("invoke");
    void *sampler = require(lm.sampler_params_create(LM_TOP_P_SAMPLER));
    lm.sampler_params_set_top_k(sampler, 1);
    lm.sampler_params_set_top_p(sampler, 1);
    lm.sampler_params_set_temperature(sampler, 1);
    void *config = raw_session_config();
    lm.session_config_set_sampler_params(config, sampler);
    lm.session_config_set_max_output_tokens(config, most_tokens);
    open_context(config);
    bool failed = ask(forward_chunk) != 0 || (complaint[0] && !first_text_ns);
    close_context();
    event_begin("answered");
    event_add(",\"failed\":%s", failed ? "true" : "false");
    event_end();
}

static bool serve_command(const Line *line) {
    if (line_is(line, "count", 1)) report_token_count(line->words[1]);
    else if (line_is(line, "score", 1)) report_scores(line->words[1]);
    else if (line_is(line, "answer", 1)) report_answer((int)parse_number(line->words[1], 1, INT32_MAX));
    else return false;
    return true;
}

static void reset_state(void) {}

static void report_output(size_t position) { fail("job", "a language model writes a reply, and has no output %zu", position); }

static void set_input(size_t position, Bytes value) {
    (void)value;
    fail("job", "a language model takes a prompt, and no input %zu", position);
}

const Backend language_backend = {
    .open = open_runtime,
    .select = select_stage,
    .start = start,
    .set_input = set_input,
    .invoke = invoke,
    .reset_state = reset_state,
    .report_output = report_output,
    .before_invoke = open_plain_context,
    .after_invoke = report_reply,
    .command = serve_command,
};
