/* Jobs and commands in: lines of percent-encoded words. See docs/protocol.md. */
#pragma once

#include "libc.h"

enum { MOST_DIMENSIONS = 16, MOST_CORES = 1024, MOST_STAGES = 32 };

typedef struct {
    char **words;
    size_t count;
} Line;

typedef struct {
    const char *name; /* in the signature; empty where there is none */
    const char *dtype;
    int rank;
    int dimensions[MOST_DIMENSIONS];
    int largest_axis; /* of an output of which only the places of the largest values are wanted; 0 for any other */
} Port;

/* One stage of a job. The first also has what holds for the whole process, such as its cores and its pace. */
typedef struct {
    size_t index;
    int times; /* that it runs in one frame */
    const char *runtime, *backend, *model, *signature, *data;
    const char *delegate, *delegate_library, *gpu_library, *npu_folder, *custom_ops, *cache_folder;
    int subgraph, threads, samples;
    const char *prompt; /* this and the next two lines are a language model's */
    bool chat;
    int prefill_tokens, decode_tokens, context_tokens;
    int64_t period_ns, delay_ns;
    bool lifeline, profile, plain_leftovers;
    int *cores;
    size_t core_count;
    Port *inputs, *outputs;
    size_t input_count, output_count;
    const char **option_keys, **option_values;
    size_t option_count;
} Job;

/* False at the end of stdin. The words last until the next call. */
bool read_line(Line *line);
bool line_is(const Line *line, const char *key, size_t values);
int64_t parse_number(const char *word, int64_t lowest, int64_t highest);

/* Returns how many stages there are. */
size_t read_job(Job stages[MOST_STAGES]);
/* NULL if the job does not set it. */
const char *job_option(const Job *job, const char *key);
bool same(const char *text, const char *other);
