/* A delegate on the plug-in ABI. It takes NEG and ABS, and behaves as its `mode` option says.
   Its `abs` option gives that op alone a fault, so that there is one node to find. */
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "kernel_abi.h"

#ifdef WITH_COMPANION
const char *companion_mode(void);
#endif

static char mode[32] = "right";
static char abs_fault[32];
static char tally_path[4096];
static char exclusive_path[4096];
static long spin_ns, linger_ns;
static _Atomic long last_invoked_ns;

typedef struct { int code, input, output; } Step;
typedef struct { int count, invocations; Step steps[1024]; } Chain;

static int is(const char *name) { return strcmp(mode, name) == 0; }

static long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static int abs_is(const char *fault) { return strcmp(abs_fault, fault) == 0; }

/* This process's place among those that asked, from 1. It makes a crash come now and then, with nothing left to luck. */
static long turn(void) {
    static long place;
    if (!place) {
        FILE *tally = fopen(tally_path, "a");
        fputc('.', tally);
        place = ftell(tally);
        fclose(tally);
    }
    return place;
}

/* An idle worker, which spins for a while after each inference before it goes to sleep. */
static int alarms[2];
static void *linger(void *unused) {
    for (char alarm; read(alarms[0], &alarm, 1) == 1;) {
        while (now_ns() - last_invoked_ns < linger_ns) continue;
    }
    return unused;
}

static void wake_worker(void) {
    pthread_t worker;
    if (!last_invoked_ns && pipe(alarms) == 0) pthread_create(&worker, NULL, linger, NULL);
    last_invoked_ns = now_ns();
    if (write(alarms[1], ".", 1) != 1) abort();
}

static Step step_of(Context *context, int index) {
    Node *node;
    Registration *registration;
    context->get_node(context, index, &node, &registration);
    int is_ours = registration->code == OP_NEG || registration->code == OP_ABS;
    return is_ours ? (Step){registration->code, node->inputs->data[0], node->outputs->data[0]} : (Step){-1};
}

static void *init(Context *context, const char *buffer, size_t length) {
    const Ints *nodes = ((const DelegateParams *)buffer)->nodes;
    Chain *chain = calloc(1, sizeof *chain);
    for (; chain->count < nodes->size; chain->count++) chain->steps[chain->count] = step_of(context, nodes->data[chain->count]);
    return chain;
}

static const Step *step_for(const Chain *chain, int tensor) {
    for (int at = 0; at < chain->count; at++) {
        if (chain->steps[at].output == tensor) return &chain->steps[at];
    }
    return NULL;
}

static float value_of(Context *context, const Chain *chain, int tensor, size_t at) {
    const Step *step = step_for(chain, tensor);
    if (!step) return context->tensors[tensor].data[at];
    float operand = value_of(context, chain, step->input, at);
    if (step->code == OP_NEG) return -operand;
    int is_fused = step_for(chain, step->input) != NULL;
    if (abs_is("crash") || (abs_is("crash_fused") && is_fused)) raise(SIGSEGV);
    if (abs_is("crash_at_times") && turn() % 3 == 1) raise(SIGSEGV);
    /* As a damaged heap may: always in a larger model, and only at times in the smallest. */
    if (abs_is("crash_at_times_alone") && (is_fused || turn() % 4 == 0)) raise(SIGSEGV);
    while (abs_is("hang")) pause();
    /* As a wrong fusion is: only together with the node before it. */
    int is_wrong = abs_is("wrong") || (abs_is("fused") && is_fused);
    return fabsf(operand) * (is_wrong ? 1.5f : 1);
}

static float first_input(Context *context, const Chain *chain, int tensor) {
    for (const Step *step; (step = step_for(chain, tensor));) tensor = step->input;
    return context->tensors[tensor].data[0];
}

/* Scores are the last four columns of eight, beside a box's coordinates. */
static float spoilt(float value, size_t at, float first_input) {
    int is_score = at % 8 >= 4;
    if (is("nan") || (is("nan_from_6") && first_input >= 6)) return NAN;
    if (is("flip")) return -value;
    if (is_score && is("halve_scores")) return value / 2;
    if (is_score && is("zero_scores")) return 0;
    if (is("half")) {
        /* As a few layers in fp16 would: right to about 8 bits. */
        union { float real; uint32_t bits; } rounded = {value};
        rounded.bits = (rounded.bits + 0x8000) & 0xFFFF0000;
        return rounded.real;
    }
    return is("wrong") ? value * 1.02f : value;
}

static int invoke(Context *context, Node *node) {
    long started_ns = now_ns();
    Chain *chain = node->user_data;
    if (is("crash") || (is("crash_at_times") && turn() % 3 == 1)) raise(SIGSEGV);
    if (is("fail")) return context->report(context, "the stand-in gave up"), 1;
    while (is("hang")) pause();
    if (is("noise")) {
        printf("{\"event\":\"samples\",\"warmups\":0,\"start_ns\":[1],\"latency_ns\":[1]}\n{\"event\":\"done\"}\n\xff");
        fflush(stdout);
        fprintf(stderr, "%2000d\n", 0);
    }
    int computes = !is("idle") && !(is("stale") && chain->invocations++);
    for (int position = 0; computes && position < node->outputs->size; position++) {
        int tensor = node->outputs->data[position];
        Tensor *output = &context->tensors[tensor];
        /* A fault that only a cut model has, where the whole one ends in ABS. */
        float factor = is("wrong_last_neg") && step_for(chain, tensor)->code == OP_NEG ? 3 : 1;
        for (size_t at = 0; at < output->bytes / sizeof(float); at++) {
            output->data[at] = factor * spoilt(value_of(context, chain, tensor, at), at, first_input(context, chain, tensor));
        }
    }
    while (now_ns() - started_ns < spin_ns) continue;
    if (linger_ns) wake_worker();
    if (is("quicken")) spin_ns /= 2;
    return 0;
}

static int prepare(Context *context, Delegate *delegate) {
    if (is("refuse")) return context->report(context, "Failed to reach the accelerator"), 1;
    /* As an accelerator that serves one process at a time. */
    if (exclusive_path[0] && flock(open(exclusive_path, O_RDONLY | O_CREAT, 0666), LOCK_EX | LOCK_NB) != 0) {
        return is("yield") ? 0 : (context->report(context, "Failed to open the accelerator, which is in use"), 1);
    }
    exclusive_path[0] = 0;
    Ints *plan, *taken = calloc(1024, sizeof(int));
    context->get_plan(context, &plan);
    for (int at = 0; at < plan->size && !is("nothing"); at++) {
        int code = step_of(context, plan->data[at]).code;
        if (code == OP_ABS && abs_is("refuse")) return context->report(context, "Failed to compile ABS"), 1;
        if (code >= 0) taken->data[taken->size++] = plan->data[at];
    }
    Registration kernel = {.init = init, .invoke = invoke, .code = OP_DELEGATE, .name = "StandIn", .version = 1};
    return context->replace(context, kernel, taken, delegate);
}

Delegate *tflite_plugin_create_delegate(char **keys, char **values, size_t count, void (*report)(const char *)) {
    static Delegate delegate = {.prepare = prepare};
#ifdef WITH_COMPANION
    snprintf(mode, sizeof mode, "%s", companion_mode());
#endif
    for (size_t at = 0; at < count; at++) {
        if (strcmp(keys[at], "mode") == 0) snprintf(mode, sizeof mode, "%s", values[at]);
        else if (strcmp(keys[at], "abs") == 0) snprintf(abs_fault, sizeof abs_fault, "%s", values[at]);
        else if (strcmp(keys[at], "tally") == 0) snprintf(tally_path, sizeof tally_path, "%s", values[at]);
        else if (strcmp(keys[at], "spin_us") == 0) spin_ns = 1000 * atol(values[at]);
        else if (strcmp(keys[at], "linger_us") == 0) linger_ns = 1000 * atol(values[at]);
        else if (strcmp(keys[at], "exclusive") == 0) snprintf(exclusive_path, sizeof exclusive_path, "%s", values[at]);
        else if (strcmp(keys[at], "fp16") == 0) continue;
        else if (strcmp(keys[at], "file") != 0 || access(values[at], R_OK) != 0) return report("the stand-in has no such option or file"), NULL;
    }
    return &delegate;
}

void tflite_plugin_destroy_delegate(Delegate *delegate) {}
