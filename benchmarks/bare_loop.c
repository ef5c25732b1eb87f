/* bare_loop MODEL: times as many XNNPACK inferences as each line on stdin asks for, and prints their median. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef struct { int threads, rest[63]; } XnnpackOptions;

void *TfLiteModelCreateFromFile(const char *);
void *TfLiteInterpreterOptionsCreate(void);
void TfLiteInterpreterOptionsSetNumThreads(void *, int);
void TfLiteInterpreterOptionsAddDelegate(void *, void *);
XnnpackOptions TfLiteXNNPackDelegateOptionsDefault(void);
void *TfLiteXNNPackDelegateCreate(const XnnpackOptions *);
void *TfLiteInterpreterCreate(void *, void *);
int TfLiteInterpreterAllocateTensors(void *);
int TfLiteInterpreterInvoke(void *);

static long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static int by_value(const void *first, const void *second) { return *(const long *)first > *(const long *)second ? 1 : -1; }

int main(int count, char **arguments) {
    static long latencies_ns[4096];
    XnnpackOptions xnnpack = TfLiteXNNPackDelegateOptionsDefault();
    xnnpack.threads = 1;
    void *options = TfLiteInterpreterOptionsCreate();
    TfLiteInterpreterOptionsSetNumThreads(options, 1);
    TfLiteInterpreterOptionsAddDelegate(options, TfLiteXNNPackDelegateCreate(&xnnpack));
    void *interpreter = TfLiteInterpreterCreate(TfLiteModelCreateFromFile(arguments[count - 1]), options);
    if (!interpreter || TfLiteInterpreterAllocateTensors(interpreter)) return 1;
    for (int runs; scanf("%d", &runs) == 1; fflush(stdout)) {
        for (int run = 0; run <= runs; run++) {
            long start_ns = now_ns();
            if (TfLiteInterpreterInvoke(interpreter)) return 1;
            latencies_ns[run] = now_ns() - start_ns;
        }
        /* The first is a warm-up. */
        qsort(latencies_ns + 1, runs, sizeof(long), by_value);
        printf("%ld\n", (latencies_ns[1 + (runs - 1) / 2] + latencies_ns[1 + runs / 2]) / 2);
    }
}
