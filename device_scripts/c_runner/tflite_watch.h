/* Two ways of watching the classic interpreter from inside. */
#pragma once

#include "tflite_abi.h"

/* Emits each subgraph's execution plan, which the runtime shows only to a delegate. This one takes nothing. */
void report_plan(int (*modify_graph)(void *, void *), void *interpreter, const char *after);

extern TfProfiler op_profiler;
void set_profiling(bool on);
