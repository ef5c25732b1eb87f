#include "tflite_watch.h"

#include "backend.h"
#include "events.h"
#include "system.h"

/* Without this flag, applying a delegate freezes the graph's shapes. */
enum { ALLOW_DYNAMIC_TENSORS = 1 };

static int plans_listed;
static bool profiling;
static int64_t open_op = -1;

static int add_plan(TfContext *context, TfDelegate *delegate) {
    (void)delegate;
    TfIntArray *plan = NULL;
    if (context->get_plan(context, &plan) != 0) return 0;
    event_add("%s[", plans_listed++ ? "," : "");
    for (int at = 0; at < plan->size; at++) {
        void *node;
        TfRegistration *registration;
        int code = context->get_node(context, plan->data[at], &node, &registration) ? -1 : registration->builtin_code;
        event_add("%s[%d,%d]", at ? "," : "", plan->data[at], code);
    }
    event_add("]");
    return 0;
}

void report_plan(int (*modify_graph)(void *, void *), void *interpreter, const char *after) {
    static TfDelegate observer = {.prepare = add_plan, .flags = ALLOW_DYNAMIC_TENSORS};
    plans_listed = 0;
    event_begin("plan");
    event_add_text("after", after);
    event_add(",\"subgraphs\":[");
    /* The host can tell from the number of plans that some are missing. */
    if (modify_graph) modify_graph(interpreter, &observer);
    event_add("]");
    event_end();
}

void set_profiling(bool on) { profiling = on; }

static uint32_t begin_op(TfProfiler *profiler, const char *name, int64_t node, int64_t subgraph) {
    (void)profiler;
    if (!profiling) return UINT32_MAX;
    uint32_t handle = record_op((OpTime){.name = name, .subgraph = subgraph, .node = node});
    open_op = handle;
    /* It holds the start until end_op. */
    recorded_op(handle)->elapsed_ns = now_ns();
    return handle;
}

static void end_op(TfProfiler *profiler, uint32_t handle) {
    (void)profiler;
    OpTime *op = recorded_op(handle);
    open_op = -1;
    if (op) op->elapsed_ns = now_ns() - op->elapsed_ns;
}

static void inner_op(TfProfiler *profiler, const char *name, uint64_t elapsed_us, int64_t node, int64_t subgraph) {
    (void)profiler;
    if (profiling) record_op((OpTime){name, subgraph, node, (int64_t)elapsed_us * 1000, true, open_op});
}

/* The runtime calls every callback without checking for NULL. */
static void ignore_event(TfProfiler *profiler, const char *name, uint64_t status) {
    (void)profiler, (void)name, (void)status;
}

static void ignore_op_event(TfProfiler *profiler, const char *name, int64_t node, int64_t subgraph, uint64_t status) {
    (void)profiler, (void)name, (void)node, (void)subgraph, (void)status;
}

static void ignore_settings(TfProfiler *profiler, const char *name, const void *settings) {
    (void)profiler, (void)name, (void)settings;
}

TfProfiler op_profiler = {NULL, ignore_event, ignore_op_event, ignore_settings, begin_op, end_op, inner_op};
