/* Create the delegates of the classic C API. */
#pragma once

#include "job.h"

/* What this library's delegates can do, as words that each start with a space. */
const char *delegate_capabilities(void *library, const Job *job);

/* `name` is the job's delegate, which gets the job's options, or xnnpack for what that one left.
 * NULL only where that second delegate does not exist. */
void *create_delegate(void *library, const Job *job, const char *name);
