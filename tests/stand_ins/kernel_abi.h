/* What a kernel sees of the runtime, on 64-bit Linux. Written apart from the runner's own declarations. */
#include <stddef.h>
#include <stdint.h>

enum { OP_CUSTOM = 32, OP_DELEGATE = 51, OP_NEG = 59, OP_ABS = 101 };

typedef struct { int size, data[]; } Ints;
typedef struct { int type; float *data; Ints *dims; char quantisation[16]; size_t bytes; char rest[64]; } Tensor;
typedef struct { Ints *inputs, *outputs, *intermediates, *temporaries; void *user_data; } Node;
typedef struct Context Context;

typedef struct {
    void *(*init)(Context *, const char *, size_t);
    void (*free)(Context *, void *);
    int (*prepare)(Context *, Node *);
    int (*invoke)(Context *, Node *);
    void *profiling_string;
    int32_t code;
    const char *name;
    int version;
    void *later_fields[8];
} Registration;

typedef struct Delegate {
    void *data;
    int (*prepare)(Context *, struct Delegate *);
    void *buffer_callbacks[3];
    int64_t flags;
    void *later_fields[8];
} Delegate;

struct Context {
    size_t tensor_count;
    int (*get_plan)(Context *, Ints **);
    Tensor *tensors;
    void *unused[2];
    void (*report)(Context *, const char *, ...);
    void *add_tensors;
    int (*get_node)(Context *, int, Node **, Registration **);
    int (*replace)(Context *, Registration, const Ints *, Delegate *);
};

typedef struct { Delegate *delegate; Ints *nodes, *inputs, *outputs; } DelegateParams;
