/* LiteRT-LM's engine, which the replies and the scoring share. */
#pragma once

#include "job.h"
#include "language_abi.h"

extern LmFunctions lm;
extern void *engine;

void bind_engine(const Job *job);
/* This is the step of loading. */
void start_engine(const Job *job);
/* Fails with the engine's reason if it made nothing. */
void *require(void *made);
/* For a session that takes its text as it is given. */
void *raw_session_config(void);
