/* The commands by which a language model reads a text that it did not write. */
#pragma once

void report_token_count(const char *text);
/* The log-probability of each token. The engine does not check that they fit its context, so the host must. */
void report_scores(const char *text);
