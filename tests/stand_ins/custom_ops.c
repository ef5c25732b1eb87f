/* A library of custom ops: Twice doubles a float tensor. */
#include "kernel_abi.h"

static int twice(Context *context, Node *node) {
    Tensor *input = &context->tensors[node->inputs->data[0]], *output = &context->tensors[node->outputs->data[0]];
    for (size_t at = 0; at < output->bytes / sizeof(float); at++) output->data[at] = 2 * input->data[at];
    return 0;
}

void tflite_harness_register_ops(void *options, void (*add)(void *, const char *, const Registration *, int32_t, int32_t)) {
    static const Registration registration = {.invoke = twice, .code = OP_CUSTOM, .name = "Twice", .version = 1};
    add(options, "Twice", &registration, 1, 1);
}
