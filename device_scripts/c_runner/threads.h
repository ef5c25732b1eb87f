/* What the runner does with all the threads of its process, most of which are the runtime's. */
#pragma once

#include "job.h"

/* Calls `visit` with the id of each thread for as long as it returns true. Says whether it did so for all of them. */
bool for_each_thread(bool (*visit)(int thread_id, void *context), void *context);
/* Reads the start of a file in /proc/self/task/ID, as text. False if the thread has ended, or has no such file. */
bool read_thread_file(int thread_id, const char *name, char *text, size_t bytes);
int64_t leading_number(const char *text);

/* A refusal is no error: the host compares the mask in force with the one that it asked for. */
void pin(const Job *job);
/* The command `move CORE...`. */
void move_threads(const Line *line);
/* Those in force, or those that were before the first move. */
void event_add_cores(void);

/* The command `rest LIMIT_NS`. */
void await_idle_workers(const Line *line);
