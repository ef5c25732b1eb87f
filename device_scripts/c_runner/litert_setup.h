/* Turn a job into LiteRT's environment and compilation options. */
#pragma once

#include "job.h"

/* Loads the library, refuses a release outside the supported range, and emits the runtime event. */
void open_litert(const Job *job);
void *create_environment(const Job *job);
void *create_options(const Job *job);
