#include "samples.h"

#include "events.h"
#include "memory.h"

typedef struct {
    const Job *job;
    int descriptor;
    /* Samples have one size unless they hold strings. Only then is each one's place listed. */
    int64_t sample_bytes, *starts;
    Bytes *values;
    int loaded, asked;
} StageData;

static StageData stages[MOST_STAGES], *own;
static int most_samples = 1;

static int *order;
static size_t order_count, next_turn;

static void read_at(void *buffer, size_t bytes, int64_t position) {
    for (char *at = buffer; bytes > 0;) {
        ssize_t got = pread64(own->descriptor, at, bytes, position);
        if (got < 0 && errno == EINTR) continue;
        if (got <= 0) fail("job", "the input data does not fit the job");
        at += got;
        position += got;
        bytes -= (size_t)got;
    }
}

/* The size of the tensor at this position. Its last byte is read, so that a wrong size cannot ask for much memory. */
static size_t tensor_bytes(int64_t position) {
    uint64_t bytes;
    char last;
    read_at(&bytes, sizeof bytes, position);
    if (bytes > UINT32_MAX) fail("job", "the input data does not fit the job");
    read_at(&last, 1, position + (int64_t)(sizeof bytes + bytes) - 1);
    return (size_t)bytes;
}

static int64_t end_of_sample(int64_t position) {
    for (size_t at = 0; at < own->job->input_count; at++) position += (int64_t)sizeof(uint64_t) + (int64_t)tensor_bytes(position);
    return position;
}

static bool has_strings(void) {
    for (size_t at = 0; at < own->job->input_count; at++) {
        if (same(own->job->inputs[at].dtype, "string")) return true;
    }
    return false;
}

void open_samples(const Job *stage) {
    own = &stages[stage->index];
    *own = (StageData){.job = stage, .loaded = -1, .asked = -1};
    if (stage->samples > most_samples) most_samples = stage->samples;
    if (own->job->input_count == 0) return;
    own->descriptor = own->job->data ? open(own->job->data, O_RDONLY) : -1;
    if (own->descriptor < 0) fail("job", "cannot open the input data");
    own->values = resize(NULL, own->job->input_count, sizeof *own->values);
    memset(own->values, 0, own->job->input_count * sizeof *own->values);
    own->sample_bytes = end_of_sample(0);
    if (has_strings()) {
        int64_t position = 0;
        for (int sample = 0; sample < own->job->samples; sample++) {
            /* Grown as the data is found, so that a wrong count cannot ask for much memory. */
            if ((sample & (sample + 1)) == 0) own->starts = resize(own->starts, 2 * (uint64_t)sample + 1, sizeof *own->starts);
            own->starts[sample] = position;
            position = end_of_sample(position);
        }
    } else {
        end_of_sample(own->sample_bytes * (own->job->samples - 1));
    }
    load_sample(stage, 0);
}

const Bytes *load_sample(const Job *stage, int sample) {
    own = &stages[stage->index];
    if (sample == own->asked) return own->values;
    own->asked = sample;
    if (stage->samples == 1) sample = 0;
    /* A stage with fewer samples than the others starts over. 32-bit ARM would want a helper for a remainder. */
    while (sample >= stage->samples) sample -= stage->samples;
    int64_t position = own->starts ? own->starts[sample] : own->sample_bytes * sample;
    for (size_t at = 0; sample != own->loaded && at < own->job->input_count; at++) {
        size_t bytes = tensor_bytes(position);
        void *data = (void *)own->values[at].data;
        if (!data || bytes != own->values[at].bytes) data = resize(data, bytes, 1);
        position += (int64_t)sizeof(uint64_t);
        read_at(data, bytes, position);
        position += (int64_t)bytes;
        own->values[at] = (Bytes){data, bytes};
    }
    own->loaded = sample;
    return own->values;
}

void set_order(const Line *line) {
    if (line->count < 2) fail("job", "an order needs a sample");
    order_count = line->count - 1;
    order = resize(order, order_count, sizeof *order);
    for (size_t at = 0; at < order_count; at++) order[at] = (int)parse_number(line->words[at + 1], 0, most_samples - 1);
    next_turn = 0;
}

int take_sample(void) {
    size_t turn = next_turn;
    next_turn = turn + 1 < (order ? order_count : (size_t)most_samples) ? turn + 1 : 0;
    return order ? order[turn] : (int)turn;
}
