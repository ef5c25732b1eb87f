/* A runtime with Android's GPU and NNAPI entry points. They print the options that they were given, and return the
 * stand-in delegate. All else is the real runtime, which this links. Both structs are far larger than today's. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernel_abi.h"

Delegate *tflite_plugin_create_delegate(char **, char **, size_t, void *);

typedef struct { char bytes[640]; } Tail;
typedef struct { int32_t loss, preference, first, second, third; int64_t flags; int32_t partitions; char *folder, *token; Tail tail; } Gpu;
typedef struct { int preference; char *name, *folder, *token; int no_cpu, fp16, partitions; void *handle; Tail tail; } Nnapi;

static Tail tail(void) {
    Tail filled;
    memset(&filled, 0x5A, sizeof filled);
    return filled;
}

static FILE *record(const Tail *given) {
    Tail expected = tail();
    if (memcmp(given, &expected, sizeof expected) != 0) abort();
    return fopen(getenv("STAND_IN_RECORD"), "a");
}

/* Defined here so that this file is seen to be a runtime. */
void *TfLiteInterpreterCreate(void *model, void *options) {
    return ((void *(*)(void *, void *))dlsym(RTLD_NEXT, "TfLiteInterpreterCreate"))(model, options);
}

Gpu TfLiteGpuDelegateOptionsV2Default(void) { return (Gpu){-1, 0, 1, 0, 0, 1, 1, NULL, NULL, tail()}; }

Delegate *TfLiteGpuDelegateV2Create(const Gpu *gpu) {
    FILE *file = record(&gpu->tail);
    fprintf(file, "loss=%d preference=%d priorities=%d,%d,%d flags=%ld cache=%d partitions=%d\n", gpu->loss,
            gpu->preference, gpu->first, gpu->second, gpu->third, gpu->flags, gpu->folder && gpu->token, gpu->partitions);
    fclose(file);
    fprintf(stderr, "INFO: Initialized %s-based API.\n", gpu->flags & 4 ? "OpenGL" : "OpenCL");
    return tflite_plugin_create_delegate(NULL, NULL, 0, NULL);
}

Nnapi TfLiteNnapiDelegateOptionsDefault(void) { return (Nnapi){-1, NULL, NULL, NULL, 1, 0, 3, NULL, tail()}; }

Delegate *TfLiteNnapiDelegateCreate(const Nnapi *nnapi) {
    FILE *file = record(&nnapi->tail);
    fprintf(file, "preference=%d name=%s no_cpu=%d fp16=%d partitions=%d\n", nnapi->preference,
            nnapi->name ? nnapi->name : "-", nnapi->no_cpu, nnapi->fp16, nnapi->partitions);
    fclose(file);
    /* With no accelerator behind it, the real one is created, applies cleanly and takes nothing. */
    char *key = "mode", *value = nnapi->name ? "right" : "nothing";
    return tflite_plugin_create_delegate(&key, &value, 1, NULL);
}
