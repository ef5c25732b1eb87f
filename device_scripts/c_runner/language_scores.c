#include "language_scores.h"

#include "backend.h"
#include "events.h"
#include "language_engine.h"

static const char *text_of(const int *ids, size_t count) {
    return count ? lm.detokenize_result_get_string(require(lm.engine_detokenize(engine, ids, count))) : "";
}

/* Before scoring, the engine loses the last token but one of what it has read (LiteRT-LM#3561). So it reads one to
   spare. It puts a start token first by itself, and that is then the one which is lost. A model that has no start
   token loses the letter, and scores the text as the start of a line. */
static const char *scoring_prefix(void) {
    const void *start = lm.engine_get_start_token(engine);
    const char *text = "";
    const int *ids;
    size_t count;
    if (start && lm.token_union_get_type(start) == LM_TOKEN_AS_TEXT) text = lm.token_union_get_string(start);
    else if (start && lm.token_union_get_ids(start, &ids, &count) == 0) text = text_of(ids, count);
    return text && text[0] ? text : "I\n";
}

void report_token_count(const char *text) {
    announce_step("score");
    void *tokens = require(lm.engine_tokenize(engine, text));
    event_begin("count");
    event_add_number("tokens", (int64_t)lm.tokenize_result_get_num_tokens(tokens));
    event_end();
    lm.tokenize_result_delete(tokens);
}

void report_scores(const char *text) {
    announce_step("score");
    const void *tokens = require(lm.engine_tokenize(engine, text));
    const char *as_read = text_of(lm.tokenize_result_get_tokens(tokens), lm.tokenize_result_get_num_tokens(tokens));
    const char *prefix = scoring_prefix();
    void *input = require(lm.input_data_create(LM_TEXT_INPUT, prefix, strlen(prefix)));
    void *session = require(lm.engine_create_session(engine, raw_session_config()));
    if (lm.session_run_prefill(session, &input, 1) != 0) require(NULL);
    const void *scored = require(lm.session_run_text_scoring(session, &text, 1, true));
    size_t bytes = (size_t)lm.responses_get_num_token_scores_at(scored, 0) * sizeof(float);
    event_begin("scores");
    event_add_text("as_read", as_read);
    event_add_number("size_bytes", (int64_t)bytes);
    event_end();
    event_payload(lm.responses_get_token_scores_at(scored, 0), bytes);
    lm.session_delete(session);
}
