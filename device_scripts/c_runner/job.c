#include "job.h"

#include "events.h"
#include "memory.h"

/* The longest line is an order, with a number for each inference of a burst. */
enum { LONGEST_LINE = 131072, MOST_WORDS = 10001 };

bool same(const char *text, const char *other) { return text && strcmp(text, other) == 0; }

static int next_byte(void) {
    static unsigned char buffer[4096];
    static ssize_t filled, taken;
    while (taken >= filled) {
        taken = 0;
        filled = read(0, buffer, sizeof buffer);
        if (filled == 0 || (filled < 0 && errno != EINTR)) return -1;
    }
    return buffer[taken++];
}

static int hex_digit(int character) {
    if (character >= '0' && character <= '9') return character - '0';
    if ((character | 0x20) >= 'a' && (character | 0x20) <= 'f') return (character | 0x20) - 'a' + 10;
    fail("job", "a %% is not followed by two hexadecimal digits");
}

bool read_line(Line *line) {
    static char text[LONGEST_LINE + 1];
    static char *words[MOST_WORDS + 1];
    size_t used = 0;
    *line = (Line){words, 1};
    words[0] = text;
    for (int byte; (byte = next_byte()) >= 0 && (byte != '\n' || used == 0);) {
        if (byte == '\r' || byte == '\n') continue;
        if (used == LONGEST_LINE || line->count > MOST_WORDS) fail("job", "a line is too long");
        if (byte == ' ') {
            text[used++] = '\0';
            words[line->count++] = text + used;
            continue;
        }
        if (byte == '%') {
            byte = hex_digit(next_byte()) * 16;
            byte += hex_digit(next_byte());
        }
        text[used++] = (char)byte;
    }
    text[used] = '\0';
    return used > 0;
}

bool line_is(const Line *line, const char *key, size_t values) {
    return same(line->words[0], key) && line->count == values + 1;
}

int64_t parse_number(const char *word, int64_t lowest, int64_t highest) {
    int64_t value = 0;
    size_t digits = 0;
    for (; word[digits] >= '0' && word[digits] <= '9' && digits < 18; digits++) value = value * 10 + word[digits] - '0';
    if (digits == 0 || word[digits] || value < lowest || value > highest) {
        fail("job", "not a whole number from %lld to %lld: %s", (long long)lowest, (long long)highest, word);
    }
    return value;
}

static int parse_int(const char *word, int lowest) { return (int)parse_number(word, lowest, INT32_MAX); }

static const char *keep(const char *word) { return format_text("%s", word); }

static void add_port(Port **ports, size_t *count, const Line *line) {
    if (line->count < 4 || line->count > 4 + MOST_DIMENSIONS) fail("job", "incomplete line: %s", line->words[0]);
    /* The tensor's index is for the Python runner: the C APIs go by position or name. */
    parse_int(line->words[1], 0);
    *ports = resize(*ports, *count + 1, sizeof(Port));
    Port *port = &(*ports)[(*count)++];
    *port = (Port){.name = keep(line->words[2]), .dtype = keep(line->words[3]), .rank = (int)line->count - 4};
    for (int axis = 0; axis < port->rank; axis++) port->dimensions[axis] = parse_int(line->words[4 + axis], 0);
}

static bool apply_text(Job *job, const Line *line) {
    const struct { const char *key; const char **field; } fields[] = {
        {"runtime", &job->runtime},         {"backend", &job->backend},
        {"model", &job->model},             {"delegate", &job->delegate},
        {"gpu_library", &job->gpu_library}, {"delegate_library", &job->delegate_library},
        {"npu_folder", &job->npu_folder},   {"custom_ops", &job->custom_ops},
        {"cache", &job->cache_folder},      {"prompt", &job->prompt},
    };
    for (size_t at = 0; at < sizeof fields / sizeof *fields; at++) {
        if (line_is(line, fields[at].key, 1)) {
            *fields[at].field = keep(line->words[1]);
            return true;
        }
    }
    return false;
}

static void apply(Job *job, const Line *line) {
    char **words = line->words;
    if (apply_text(job, line)) return;
    if (line_is(line, "signature", 2)) {
        job->subgraph = parse_int(words[1], 0);
        job->signature = keep(words[2]);
    } else if (line_is(line, "data", 2)) {
        job->data = keep(words[1]);
        job->samples = parse_int(words[2], 1);
    } else if (line_is(line, "pace", 2)) {
        job->period_ns = parse_number(words[1], 0, INT64_MAX);
        job->delay_ns = parse_number(words[2], 0, INT64_MAX);
    } else if (line_is(line, "tokens", 3)) {
        job->prefill_tokens = parse_int(words[1], 0);
        job->decode_tokens = parse_int(words[2], 0);
        job->context_tokens = parse_int(words[3], 1);
    } else if (line_is(line, "option", 2)) {
        job->option_keys = resize(job->option_keys, job->option_count + 1, sizeof(char *));
        job->option_values = resize(job->option_values, job->option_count + 1, sizeof(char *));
        job->option_keys[job->option_count] = keep(words[1]);
        job->option_values[job->option_count++] = keep(words[2]);
    } else if (same(words[0], "cores")) {
        job->core_count = line->count - 1;
        job->cores = resize(job->cores, job->core_count, sizeof(int));
        for (size_t at = 1; at < line->count; at++) job->cores[at - 1] = (int)parse_number(words[at], 0, MOST_CORES - 1);
    } else if (line_is(line, "threads", 1)) job->threads = parse_int(words[1], 1);
    else if (same(words[0], "input")) add_port(&job->inputs, &job->input_count, line);
    else if (same(words[0], "output")) add_port(&job->outputs, &job->output_count, line);
    else if (line_is(line, "largest", 2)) {
        size_t position = (size_t)parse_number(words[1], 0, (int64_t)job->output_count - 1);
        job->outputs[position].largest_axis = parse_int(words[2], 1);
    } else if (line_is(line, "lifeline", 0)) job->lifeline = true;
    else if (line_is(line, "chat", 0)) job->chat = true;
    else if (line_is(line, "profile", 0)) job->profile = true;
    else if (line_is(line, "plain_leftovers", 0)) job->plain_leftovers = true;
    else fail("job", "unknown or incomplete line: %s", words[0]);
}

static Job stage_after(const Job *last, size_t index) {
    return (Job){.index = index, .times = 1, .delegate = "builtin", .signature = "", .prompt = "", .threads = 1, .samples = 1,
                 .runtime = last->runtime, .backend = last->backend, .gpu_library = last->gpu_library};
}

size_t read_job(Job stages[MOST_STAGES]) {
    Job *job = stages;
    *job = stage_after(&(Job){.backend = "tflite"}, 0);
    Line line;
    if (!read_line(&line) || !line_is(&line, "job", 1) || !same(line.words[1], format_text("%d", PROTOCOL))) {
        fail("job", "a job starts with the line: job %d", PROTOCOL);
    }
    while (read_line(&line)) {
        if (line_is(&line, "start", 0)) return job->index + 1;
        if (!line_is(&line, "stage", 1)) {
            apply(job, &line);
            continue;
        }
        if (job->model) {
            if (job->index + 1 == MOST_STAGES) fail("job", "a job has %d stages at most", MOST_STAGES);
            job[1] = stage_after(job, job->index + 1);
            job++;
        }
        job->times = parse_int(line.words[1], 1);
    }
    fail("job", "the job ended before: start");
}

const char *job_option(const Job *job, const char *key) {
    for (size_t at = 0; at < job->option_count; at++) {
        if (same(job->option_keys[at], key)) return job->option_values[at];
    }
    return NULL;
}
