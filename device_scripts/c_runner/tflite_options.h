/* The leading fields of the delegates' option structs. docs/development.md says what they were checked against. */
#pragma once

#include "libc.h"

/* From LiteRT 1.3. */
typedef struct {
    int32_t threads;
    uint32_t runtime_flags;
    uint32_t flags;
    void *weights_cache;
    bool handle_variable_ops;
    const char *cache_path;
    int cache_descriptor;
} XnnpackOptions;

/* Until LiteRT 1.2. */
typedef struct {
    int32_t threads;
    uint32_t flags;
} OldXnnpackOptions;

enum { XNNPACK_FORCE_FP16 = 4 };

typedef struct {
    int32_t precision_loss_allowed;
    int32_t preference;
    int32_t priorities[3];
    int64_t flags;
    int32_t most_partitions;
    const char *cache_folder;
    const char *model_token;
} GpuOptions;

enum { GPU_BY_PRIORITIES = -1 };
enum { GPU_SUSTAINED_SPEED = 1 };
enum { GPU_MAX_PRECISION = 1, GPU_MIN_LATENCY = 2 };
enum { GPU_OPENCL_ONLY = 2, GPU_OPENGL_ONLY = 4, GPU_SERIALISE = 8 };

typedef struct {
    int preference;
    const char *accelerator;
    const char *cache_folder;
    const char *model_token;
    int disallow_cpu;
    int allow_fp16;
    int most_partitions;
} NnapiOptions;
