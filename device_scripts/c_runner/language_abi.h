/* The calls of LiteRT-LM 0.18 that are used. Each is exported as litert_lm_NAME. */
#pragma once

#include "libc.h"

enum { LM_TEXT_INPUT = 0 };
enum { LM_LOG_VERBOSE = 0, LM_LOG_ERROR = 4 };
enum { LM_FLOAT32 = 0, LM_FLOAT16 = 1 };
enum { LM_TOKEN_AS_TEXT = 0 };
enum { LM_TOP_P_SAMPLER = 2 };

typedef void (*LmCallback)(void *user, const void *chunk);

#define LM_FUNCTIONS(X) \
    X(void, set_min_log_level, (int level)) \
    X(const char *, get_last_error_message, (void)) \
    X(void *, engine_settings_create, (const char *model, const char *backend, const char *vision, const char *audio)) \
    X(void, engine_settings_enable_benchmark, (void *settings)) \
    X(void, engine_settings_set_num_prefill_tokens, (void *settings, int tokens)) \
    X(void, engine_settings_set_num_decode_tokens, (void *settings, int tokens)) \
    X(void, engine_settings_set_max_num_tokens, (void *settings, int tokens)) \
    X(void, engine_settings_set_num_threads, (void *settings, int threads)) \
    X(void, engine_settings_set_cache_dir, (void *settings, const char *folder)) \
    X(void, engine_settings_set_activation_data_type, (void *settings, int type)) \
    X(void, engine_settings_set_gpu_wait_for_weight_uploads, (void *settings, bool waits)) \
    X(void, engine_settings_set_litert_dispatch_lib_dir, (void *settings, const char *folder)) \
    X(void *, engine_create, (const void *settings)) \
    X(void *, engine_tokenize, (void *engine, const char *text)) \
    X(size_t, tokenize_result_get_num_tokens, (const void *tokens)) \
    X(const int *, tokenize_result_get_tokens, (const void *tokens)) \
    X(void, tokenize_result_delete, (void *tokens)) \
    X(void *, engine_detokenize, (void *engine, const int *ids, size_t count)) \
    X(const char *, detokenize_result_get_string, (const void *text)) \
    X(void *, engine_get_start_token, (void *engine)) \
    X(int, token_union_get_type, (const void *token)) \
    X(const char *, token_union_get_string, (const void *token)) \
    X(int, token_union_get_ids, (const void *token, const int **ids, size_t *count)) \
    X(void *, sampler_params_create, (int type)) \
    X(void, sampler_params_set_top_k, (void *sampler, int tokens)) \
    X(void, sampler_params_set_top_p, (void *sampler, float share)) \
    X(void, sampler_params_set_temperature, (void *sampler, float temperature)) \
    X(void *, session_config_create, (void)) \
    X(void, session_config_set_apply_prompt_template, (void *config, bool applies)) \
    X(void, session_config_set_max_output_tokens, (void *config, int tokens)) \
    X(void, session_config_set_sampler_params, (void *config, const void *sampler)) \
    X(void *, conversation_config_create, (void)) \
    X(void, conversation_config_set_session_config, (void *config, const void *session_config)) \
    X(void *, conversation_create, (void *engine, void *config)) \
    X(void, conversation_delete, (void *conversation)) \
    X(const char *, conversation_render_message_to_string, (void *conversation, const char *message)) \
    X(int, conversation_send_message_stream, \
      (void *conversation, const char *message, const char *context, const void *options, LmCallback callback, void *user)) \
    X(void *, conversation_get_benchmark_info, (void *conversation)) \
    X(void *, engine_create_session, (void *engine, void *config)) \
    X(void, session_delete, (void *session)) \
    X(void *, input_data_create, (int type, const void *data, size_t bytes)) \
    X(int, session_generate_content_stream, (void *session, void **inputs, size_t count, LmCallback callback, void *user)) \
    X(const char *, stream_chunk_get_text, (const void *chunk)) \
    X(const char *, stream_chunk_get_error, (const void *chunk)) \
    X(bool, stream_chunk_is_final, (const void *chunk)) \
    X(void *, session_get_benchmark_info, (void *session)) \
    X(void, benchmark_info_delete, (void *info)) \
    X(int, benchmark_info_get_num_prefill_turns, (const void *info)) \
    X(int, benchmark_info_get_prefill_token_count_at, (const void *info, int turn)) \
    X(int, benchmark_info_get_decode_token_count_at, (const void *info, int turn)) \
    X(double, benchmark_info_get_prefill_tokens_per_sec_at, (const void *info, int turn)) \
    X(double, benchmark_info_get_decode_tokens_per_sec_at, (const void *info, int turn)) \
    X(int, session_run_prefill, (void *session, void **inputs, size_t count)) \
    X(void *, session_run_text_scoring, (void *session, const char **targets, size_t count, bool with_lengths)) \
    X(int, responses_get_num_token_scores_at, (const void *responses, int candidate)) \
    X(const float *, responses_get_token_scores_at, (const void *responses, int candidate))

#define LM_FIELD(result, name, parameters) result (*name) parameters;
typedef struct { LM_FUNCTIONS(LM_FIELD) } LmFunctions;
