/* The job's input data. One sample is in memory at a time, so that a folder of them is not taken for the model's. */
#pragma once

#include "backend.h"

void open_samples(const Job *stage);
/* The value of each input. They last until another sample of that stage is loaded. */
const Bytes *load_sample(const Job *stage, int sample);

/* The command `order`: the inferences from now on take these samples in turn. */
void set_order(const Line *line);
int take_sample(void);
