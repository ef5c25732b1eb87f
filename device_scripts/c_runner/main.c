/* The C runner: runner < job, or runner --lock FILE SILENCE_MS. docs/protocol.md is its contract. */
#include "backend.h"
#include "events.h"
#include "processor_time.h"
#include "samples.h"
#include "system.h"

enum { MOST_RUNS_IN_A_BURST = 100000 };

static Job job;
static const Backend *backend;
static int64_t finished_inferences;

static _Noreturn void fail_inference(int sample, int status) {
    event_begin("stopped");
    event_add_number("finished", finished_inferences);
    event_add_number("sample", sample);
    event_end();
    fail("failed", "the runtime returned status %d.", status);
}

/* Inputs are set every time, because the runtime may reuse their memory during an inference. */
static int64_t time_inference(int sample, int64_t *start_ns) {
    int (*const invoke)(void) = backend->invoke;
    const Bytes *values = load_sample(sample);
    for (size_t at = 0; at < job.input_count; at++) backend->set_input(at, values[at]);
    int64_t started_ns = now_ns();
    int status = invoke();
    int64_t latency_ns = now_ns() - started_ns;
    if (status != 0) fail_inference(sample, status);
    finished_inferences++;
    *start_ns = started_ns;
    return latency_ns;
}

static void add_series(const char *key, const int64_t *series, int64_t count) {
    event_add(",\"%s\":[", key);
    for (int64_t at = 0; at < count; at++) event_add("%s%lld", at ? "," : "", (long long)series[at]);
    event_add("]");
}

static int64_t due_ns;

static void await_slot(void) {
    int64_t arrived_ns = now_ns();
    sleep_until(due_ns);
    /* A late run starts a new schedule. Catching up would run back to back, which pacing is meant to avoid. */
    if (arrived_ns > due_ns) due_ns = arrived_ns;
}

/* Says whether the run missed its deadline. */
static bool end_slot(int64_t end_ns) {
    int64_t deadline_ns = due_ns + job.period_ns;
    due_ns = deadline_ns > end_ns + job.delay_ns ? deadline_ns : end_ns + job.delay_ns;
    return job.period_ns > 0 && end_ns > deadline_ns;
}

static void burst(const Line *line) {
    static int64_t starts_ns[MOST_RUNS_IN_A_BURST], latencies_ns[MOST_RUNS_IN_A_BURST];
    int64_t warmups = parse_number(line->words[1], 0, MOST_RUNS_IN_A_BURST);
    int64_t total = warmups + parse_number(line->words[2], 0, MOST_RUNS_IN_A_BURST - warmups);
    int64_t limit_ns = parse_number(line->words[3], 0, INT64_MAX);
    int64_t count = 0, missed = 0;
    bool paced = job.period_ns || job.delay_ns;
    /* A warm-up follows the reading, which disturbs the caches, unless that would count the first inference. */
    int64_t counted_from = warmups && finished_inferences + warmups > 1 ? warmups - 1 : warmups;
    Reading before = {0};
    step_begin(STEP_INVOKE);
    for (int64_t deadline_ns = now_ns() + limit_ns; count < total;) {
        if (count == counted_from && total > warmups) before = read_processor_time();
        if (paced) await_slot();
        latencies_ns[count] = time_inference(take_sample(), &starts_ns[count]);
        int64_t end_ns = starts_ns[count] + latencies_ns[count];
        count++;
        if (paced && end_slot(end_ns) && count > warmups) missed++;
        if (end_ns >= deadline_ns) break;
    }
    Reading after = before.clock_ns ? read_processor_time() : before;
    step_end();
    event_begin("samples");
    if (before.clock_ns) event_add_spent(before, after, counted_from);
    event_add_number("warmups", warmups < count ? warmups : count);
    event_add_number("missed", missed);
    add_series("start_ns", starts_ns, count);
    add_series("latency_ns", latencies_ns, count);
    event_end();
}

static void report_outputs(void) {
    int64_t start_ns;
    step_begin(STEP_INVOKE);
    backend->reset_state();
    time_inference(take_sample(), &start_ns);
    step_end();
    for (size_t position = 0; position < job.output_count; position++) backend->report_output(position);
}

static void profile(void) {
    int64_t start_ns;
    if (!job.profile) fail("job", "profiling needs the line: profile");
    step_begin(STEP_INVOKE);
    backend->profile(true);
    int64_t latency_ns = time_inference(take_sample(), &start_ns);
    backend->profile(false);
    step_end();
    emit_ops(latency_ns);
}

static void serve_commands(void) {
    for (Line line; read_line(&line);) {
        if (line_is(&line, "finish", 0)) return;
        if (line_is(&line, "burst", 3)) burst(&line);
        else if (same(line.words[0], "order")) set_order(&line);
        else if (line_is(&line, "outputs", 0)) report_outputs();
        else if (line_is(&line, "ops", 0)) profile();
        else fail("job", "unknown or incomplete command: %s", line.words[0]);
    }
    fail("job", "the commands ended before: finish");
}

static void serve_model(void) {
    open_samples(&job);
    int64_t baseline_rss_bytes = peak_rss_bytes(), baseline_threads = thread_count(), asleep_ns = suspended_ns();
    backend->start();
    int64_t ready_rss_bytes = peak_rss_bytes();
    emit_ready();
    serve_commands();
    int64_t slept_ns = suspended_ns() - asleep_ns;
    event_begin("usage");
    event_add_number("baseline_rss_bytes", baseline_rss_bytes);
    event_add_number("ready_rss_bytes", ready_rss_bytes);
    event_add_number("peak_rss_bytes", peak_rss_bytes());
    event_add_number("last_rss_bytes", rss_bytes());
    event_add_number("last_anonymous_rss_bytes", anonymous_rss_bytes());
    event_add_number("threads_started", baseline_threads < 0 ? -1 : thread_count() - baseline_threads);
    event_add_number("slept_ns", slept_ns > 0 ? slept_ns : 0);
    event_add_cores();
    event_end();
    /* Last, because observing prepares the graph again, which could change its time or memory. */
    backend->report_placement();
}

int main(int count, char **arguments) {
    if (count == 4 && same(arguments[1], "--lock")) hold_lock(arguments[2], (int)parse_number(arguments[3], 1, INT32_MAX));
    die_first_when_memory_runs_out();
    events_open();
    event_begin("hello");
    event_add(",\"protocol\":%d,\"runner\":\"c\",\"pid\":%d", PROTOCOL, (int)getpid());
    event_end();
    read_job(&job);
    pin(&job);
    if (job.lifeline) start_lifeline();
    backend = same(job.backend, "tflite") ? &tflite_backend : same(job.backend, "litert") ? &litert_backend : NULL;
    if (!backend) fail("job", "unknown backend: %s", job.backend);
    event_begin("step");
    event_add_text("name", "import");
    event_end();
    backend->open(&job);
    if (job.model) serve_model();
    event_begin("done");
    event_end();
    /* No clean-up: a runtime that crashes or hangs while it shuts down must not spoil a finished round. */
    _exit(0);
}
