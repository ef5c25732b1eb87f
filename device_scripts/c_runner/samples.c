#include "samples.h"

#include "events.h"
#include "memory.h"

static const Job *job;
static int descriptor = -1;
/* Samples have one size unless they hold strings. Only then is each one's place listed. */
static int64_t sample_bytes, *starts;
static Bytes *values;
static int loaded = -1;

static int *order;
static size_t order_count, next_turn;

static void read_at(void *buffer, size_t bytes, int64_t position) {
    for (char *at = buffer; bytes > 0;) {
        ssize_t got = pread64(descriptor, at, bytes, position);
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
    for (size_t at = 0; at < job->input_count; at++) position += (int64_t)sizeof(uint64_t) + (int64_t)tensor_bytes(position);
    return position;
}

static bool has_strings(void) {
    for (size_t at = 0; at < job->input_count; at++) {
        if (same(job->inputs[at].dtype, "string")) return true;
    }
    return false;
}

void open_samples(const Job *given) {
    job = given;
    if (job->input_count == 0) return;
    descriptor = job->data ? open(job->data, O_RDONLY) : -1;
    if (descriptor < 0) fail("job", "cannot open the input data");
    values = resize(NULL, job->input_count, sizeof *values);
    memset(values, 0, job->input_count * sizeof *values);
    sample_bytes = end_of_sample(0);
    if (has_strings()) {
        int64_t position = 0;
        for (int sample = 0; sample < job->samples; sample++) {
            /* Grown as the data is found, so that a wrong count cannot ask for much memory. */
            if ((sample & (sample + 1)) == 0) starts = resize(starts, 2 * (uint64_t)sample + 1, sizeof *starts);
            starts[sample] = position;
            position = end_of_sample(position);
        }
    } else {
        end_of_sample(sample_bytes * (job->samples - 1));
    }
    load_sample(0);
}

const Bytes *load_sample(int sample) {
    int64_t position = starts ? starts[sample] : sample_bytes * sample;
    for (size_t at = 0; sample != loaded && at < job->input_count; at++) {
        size_t bytes = tensor_bytes(position);
        void *data = (void *)values[at].data;
        if (!data || bytes != values[at].bytes) data = resize(data, bytes, 1);
        position += (int64_t)sizeof(uint64_t);
        read_at(data, bytes, position);
        position += (int64_t)bytes;
        values[at] = (Bytes){data, bytes};
    }
    loaded = sample;
    return values;
}

void set_order(const Line *line) {
    if (line->count < 2) fail("job", "an order needs a sample");
    order_count = line->count - 1;
    order = resize(order, order_count, sizeof *order);
    for (size_t at = 0; at < order_count; at++) order[at] = (int)parse_number(line->words[at + 1], 0, job->samples - 1);
    next_turn = 0;
}

int take_sample(void) {
    size_t turn = next_turn;
    next_turn = turn + 1 < (order ? order_count : (size_t)job->samples) ? turn + 1 : 0;
    return order ? order[turn] : (int)turn;
}
