/* Google's own GPU delegate behind the plug-in interface. It computes in fp16 and, like most plug-ins, does not say so. */
#include "../../device_scripts/c_runner/tflite_options.h"

/* Larger than the real struct, whose leading fields are all that we know. */
typedef union {
    GpuOptions gpu;
    char room[256];
} Options;

Options TfLiteGpuDelegateOptionsV2Default(void);
void *TfLiteGpuDelegateV2Create(const Options *options);

void *tflite_plugin_create_delegate(char **keys, char **values, size_t count, void (*report)(const char *)) {
    Options options = TfLiteGpuDelegateOptionsV2Default();
    options.gpu.precision_loss_allowed = 1;
    options.gpu.priorities[0] = GPU_MIN_LATENCY;
    options.gpu.flags |= GPU_OPENGL_ONLY;
    return TfLiteGpuDelegateV2Create(&options);
}

void tflite_plugin_destroy_delegate(void *delegate) {}
