/* The events that the back ends share. */
#include "backend.h"

#include "events.h"
#include "largest.h"
#include "memory.h"
#include "system.h"

static Step current_step;
static int64_t step_started_ns;
static int64_t spent_ns[] = {[STEP_LOAD] = 0, [STEP_DELEGATE] = -1, [STEP_ALLOCATE] = 0, [STEP_INVOKE] = 0};

static OpTime *ops;
static uint32_t op_count, op_capacity;

void announce_step(const char *name) {
    log_flush();
    event_begin("step");
    event_add_text("name", name);
    event_end();
}

void step_begin(Step step) {
    static const char *const names[] = {"load", "delegate", "allocate", "invoke"};
    announce_step(names[step]);
    if (spent_ns[step] < 0) spent_ns[step] = 0;
    current_step = step;
    step_started_ns = now_ns();
}

void step_end(void) {
    spent_ns[current_step] += now_ns() - step_started_ns;
    log_flush();
}

void emit_ready(void) {
    event_begin("ready");
    event_add_number("load_ns", spent_ns[STEP_LOAD]);
    event_add_number("delegate_ns", spent_ns[STEP_DELEGATE]);
    event_add_number("allocate_ns", spent_ns[STEP_ALLOCATE]);
    event_end();
    /* For the next stage. */
    spent_ns[STEP_LOAD] = spent_ns[STEP_ALLOCATE] = 0;
    spent_ns[STEP_DELEGATE] = -1;
}

void emit_runtime(const Job *job, const char *version, const char *capabilities) {
    event_begin("runtime");
    event_add_text("name", job->backend);
    event_add_text("version", version);
    event_add_text("library", job->runtime);
    event_add(",\"capabilities\":[\"");
    for (const char *at = capabilities; *at; at++) {
        if (*at == ' ') event_add("\",\"");
        else event_add("%c", *at);
    }
    event_add("\"]");
    event_end();
}

static const Port *expected_port;

void expect_output(const Port *port) { expected_port = port; }

void emit_output(size_t position, int rank, const int *dimensions, Bytes value) {
    if (!value.data) value.bytes = 0;
    Bytes places = largest_places(expected_port, rank, dimensions, value);
    event_begin("output");
    if (places.data) {
        event_add(",\"are_places\":true");
        value = places;
    }
    event_add(",\"position\":%zu,\"shape\":[", position);
    for (int axis = 0; axis < rank; axis++) event_add("%s%d", axis ? "," : "", dimensions[axis]);
    event_add("],\"size_bytes\":%zu", value.bytes);
    event_end();
    event_payload(value.data, value.bytes);
}

uint32_t record_op(OpTime op) {
    if (op_count == op_capacity) ops = resize(ops, op_capacity = 2 * op_capacity + 1024, sizeof *ops);
    /* The runtime may reuse a name's memory once its callback returns. */
    op.name = format_text("%s", op.name ? op.name : "");
    ops[op_count] = op;
    return op_count++;
}

OpTime *recorded_op(uint32_t handle) { return handle < op_count ? &ops[handle] : NULL; }

void emit_ops(int64_t latency_ns) {
    event_begin("ops");
    event_add_number("latency_ns", latency_ns);
    event_add(",\"ops\":[");
    for (uint32_t at = 0; at < op_count; at++) {
        const OpTime *op = &ops[at];
        event_add("%s{\"subgraph\":%lld,\"node\":%lld,\"elapsed_ns\":%lld,\"inner\":%s", at ? "," : "",
                  (long long)op->subgraph, (long long)op->node, (long long)op->elapsed_ns, op->inner ? "true" : "false");
        event_add_number("parent", op->inner ? op->parent : -1);
        event_add_text("name", op->name);
        event_add("}");
    }
    event_add("]");
    event_end();
    op_count = 0;
}
