/* The C runner: runner < job, or runner --lock FILE SILENCE_MS. docs/protocol.md is its contract. */
#include "backend.h"
#include "events.h"
#include "memory.h"
#include "processor_time.h"
#include "samples.h"
#include "system.h"
#include "threads.h"

enum { MOST_RUNS_IN_A_BURST = 100000 };

static Job stages[MOST_STAGES];
static size_t stage_count;
/* It has what holds for the whole process. */
static const Job *const job = stages;
static const Backend *backend;
static int64_t finished_inferences;

static _Noreturn void fail_inference(const Job *stage, int sample, int status) {
    event_begin("stopped");
    event_add_number("finished", finished_inferences);
    event_add_number("sample", sample);
    event_add_number("stage", (int64_t)stage->index);
    event_end();
    fail("failed", "the runtime returned status %d.", status);
}

/* The events that follow are about this stage. */
static void turn_to(const Job *stage) {
    backend->select(stage);
    if (stage_count == 1) return;
    event_begin("stage");
    event_add_number("index", (int64_t)stage->index);
    event_end();
}

/* Returns when it ended. Inputs are set every time, because the runtime may reuse their memory during an inference. */
static int64_t run_once(const Job *stage, int sample, int64_t *start_ns) {
    int (*const invoke)(void) = backend->invoke;
    const Bytes *values = load_sample(stage, sample);
    for (size_t at = 0; at < stage->input_count; at++) backend->set_input(at, values[at]);
    if (backend->before_invoke) backend->before_invoke();
    int64_t started_ns = now_ns();
    int status = invoke();
    int64_t ended_ns = now_ns();
    if (status != 0) fail_inference(stage, sample, status);
    if (backend->after_invoke) backend->after_invoke();
    *start_ns = started_ns;
    return ended_ns;
}

/* From the start of the first stage to the end of the last. `stage_ns` gets the time of each. */
static int64_t time_frame(int sample, int64_t *start_ns, int64_t *stage_ns) {
    int64_t started_ns = 0, ended_ns = 0;
    /* Beforehand, so that reading the file is no part of the frame. */
    for (size_t at = 0; at < stage_count; at++) load_sample(&stages[at], sample);
    for (size_t at = 0; at < stage_count; at++) {
        backend->select(&stages[at]);
        stage_ns[at] = 0;
        for (int time = 0; time < stages[at].times; time++) {
            ended_ns = run_once(&stages[at], sample, &started_ns);
            stage_ns[at] += ended_ns - started_ns;
            if (at == 0 && time == 0) *start_ns = started_ns;
        }
    }
    finished_inferences++;
    return ended_ns - *start_ns;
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
    int64_t deadline_ns = due_ns + job->period_ns;
    due_ns = deadline_ns > end_ns + job->delay_ns ? deadline_ns : end_ns + job->delay_ns;
    return job->period_ns > 0 && end_ns > deadline_ns;
}

static void burst(const Line *line) {
    static int64_t starts_ns[MOST_RUNS_IN_A_BURST], latencies_ns[MOST_RUNS_IN_A_BURST];
    int64_t warmups = parse_number(line->words[1], 0, MOST_RUNS_IN_A_BURST);
    int64_t total = warmups + parse_number(line->words[2], 0, MOST_RUNS_IN_A_BURST - warmups);
    int64_t limit_ns = parse_number(line->words[3], 0, INT64_MAX);
    int64_t count = 0, missed = 0;
    /* For each run in turn, each stage's time. A lone stage's is not kept, so that it adds nothing to the peak memory. */
    static int64_t *stage_ns;
    size_t kept = stage_count > 1 || job->times > 1 ? stage_count : 0;
    stage_ns = resize(stage_ns, (uint64_t)total * kept + 1, sizeof *stage_ns);
    bool paced = job->period_ns || job->delay_ns;
    /* A warm-up follows the reading, which disturbs the caches, unless that would count the first inference. */
    int64_t counted_from = warmups && finished_inferences + warmups > 1 ? warmups - 1 : warmups;
    Reading before = {0};
    step_begin(STEP_INVOKE);
    for (int64_t deadline_ns = now_ns() + limit_ns; count < total;) {
        if (count == counted_from && total > warmups) before = read_processor_time();
        if (paced) await_slot();
        latencies_ns[count] = time_frame(take_sample(), &starts_ns[count], stage_ns + (size_t)count * kept);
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
    if (kept) add_series("stage_ns", stage_ns, count * (int64_t)kept);
    event_end();
}

static void report_outputs(void) {
    int64_t start_ns;
    int sample = take_sample();
    for (const Job *stage = stages; stage < stages + stage_count; stage++) {
        turn_to(stage);
        step_begin(STEP_INVOKE);
        backend->reset_state();
        run_once(stage, sample, &start_ns);
        step_end();
        for (size_t position = 0; position < stage->output_count; position++) {
            expect_output(&stage->outputs[position]);
            backend->report_output(position);
        }
    }
    finished_inferences++;
}

static void profile(void) {
    int64_t start_ns, stage_ns;
    if (!job->profile || !backend->profile || stage_count > 1) fail("job", "profiling needs one model, and the line: profile");
    step_begin(STEP_INVOKE);
    backend->profile(true);
    int64_t latency_ns = time_frame(take_sample(), &start_ns, &stage_ns);
    backend->profile(false);
    step_end();
    emit_ops(latency_ns);
}

static void serve_commands(void) {
    for (Line line; read_line(&line);) {
        if (line_is(&line, "finish", 0)) return;
        if (line_is(&line, "burst", 3)) burst(&line);
        else if (same(line.words[0], "order")) set_order(&line);
        else if (same(line.words[0], "move")) move_threads(&line);
        else if (line_is(&line, "rest", 1)) await_idle_workers(&line);
        else if (line_is(&line, "outputs", 0)) report_outputs();
        else if (line_is(&line, "ops", 0)) profile();
        else if (!backend->command || !backend->command(&line)) fail("job", "unknown or incomplete command: %s", line.words[0]);
    }
    fail("job", "the commands ended before: finish");
}

static void serve_model(void) {
    for (size_t at = 0; at < stage_count; at++) open_samples(&stages[at]);
    int64_t baseline_rss_bytes = peak_rss_bytes(), baseline_threads = thread_count(), asleep_ns = suspended_ns();
    for (size_t at = 0; at < stage_count; at++) {
        turn_to(&stages[at]);
        backend->start();
        emit_ready();
    }
    int64_t ready_rss_bytes = peak_rss_bytes();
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
    for (size_t at = 0; at < stage_count && backend->report_placement; at++) {
        turn_to(&stages[at]);
        backend->report_placement();
    }
}

static const Backend *find_backend(const char *name) {
    if (same(name, "tflite")) return &tflite_backend;
    if (same(name, "litert")) return &litert_backend;
    if (same(name, "language")) return &language_backend;
    fail("job", "unknown backend: %s", name);
}

int main(int count, char **arguments) {
    if (count == 4 && same(arguments[1], "--lock")) hold_lock(arguments[2], (int)parse_number(arguments[3], 1, INT32_MAX));
    die_first_when_memory_runs_out();
    events_open();
    event_begin("hello");
    event_add(",\"protocol\":%d,\"runner\":\"c\",\"pid\":%d", PROTOCOL, (int)getpid());
    event_end();
    stage_count = read_job(stages);
    pin(job);
    if (job->lifeline) start_lifeline();
    backend = find_backend(job->backend);
    announce_step("import");
    offer_maths_functions();
    backend->open(job);
    if (job->model) serve_model();
    event_begin("done");
    event_end();
    /* No clean-up: a runtime that crashes or hangs while it shuts down must not spoil a finished round. */
    _exit(0);
}
