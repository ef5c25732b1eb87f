/* What main.c needs of a runtime, and what it offers in return. */
#pragma once

#include "job.h"

typedef struct {
    const void *data;
    size_t bytes;
} Bytes;

typedef struct {
    /* Loads the library and emits the runtime event. */
    void (*open)(const Job *job);
    /* The calls that follow are about this stage. */
    void (*select)(const Job *stage);
    /* Loads the model, applies the delegates and allocates, each between step_begin and step_end. */
    void (*start)(void);
    void (*set_input)(size_t position, Bytes value);
    /* Returns once the results exist: 0, or the runtime's status. This alone is timed. */
    int (*invoke)(void);
    void (*reset_state)(void);
    void (*report_output)(size_t position);
    /* Called with true before a profiled inference and false after it, by when record_op has had its ops. */
    void (*profile)(bool on);
    void (*report_placement)(void);
    /* Untimed work before and after each inference, or NULL. */
    void (*before_invoke)(void);
    void (*after_invoke)(void);
    /* Serves a command that only this back end has, or returns false. It may be NULL. */
    bool (*command)(const Line *line);
} Backend;

extern const Backend tflite_backend, litert_backend, language_backend;

typedef enum { STEP_LOAD, STEP_DELEGATE, STEP_ALLOCATE, STEP_INVOKE } Step;
void announce_step(const char *name);
void step_begin(Step step);
void step_end(void);

/* `capabilities` is a list of words, separated by spaces. */
void emit_runtime(const Job *job, const char *version, const char *capabilities);
/* The port of the next output, by which it is known whether all its values are wanted. */
void expect_output(const Port *port);
void emit_output(size_t position, int rank, const int *dimensions, Bytes value);

/* An inner op is one that a delegate reports of its own work. Ops are recorded in the order they began. */
typedef struct {
    const char *name;
    int64_t subgraph, node, elapsed_ns;
    bool inner;
    int64_t parent; /* of an inner op: the handle of the node being timed around it, or -1 */
} OpTime;
/* Returns a handle for recorded_op. */
uint32_t record_op(OpTime op);
OpTime *recorded_op(uint32_t handle);

/* For main.c: the steps' times, and the ops recorded since the last call. */
void emit_ready(void);
void emit_ops(int64_t latency_ns);
