/* What the NDK's start-up object would supply: the entry point, and the note that gives the API level. */
#include "libc.h"

#ifdef __ANDROID__

int main(int count, char **arguments);

__attribute__((used)) static void start_libc(void *stack) {
    /* This program has no constructors, so bionic's table of them is empty. */
    static const void *const constructors[6];
    __libc_init(stack, NULL, main, constructors);
}

__asm__(".text\n.globl _start\n.type _start, %function\n_start:\n"
#if defined(__aarch64__)
        "mov x29, #0\nmov x30, #0\nmov x0, sp\nb start_libc\n"
#elif defined(__arm__)
        "mov r0, sp\nbl start_libc\n"
#elif defined(__x86_64__)
        "xor %ebp, %ebp\nmov %rsp, %rdi\nand $-16, %rsp\ncall start_libc\n"
#else
#error "no entry point for this processor"
#endif
);

#ifdef __arm__
/* The compiler calls these to copy and clear structs, and not every bionic exports them. */
#define STRUCT_HELPERS(suffix)                                                                          \
    void __aeabi_memcpy##suffix(void *to, const void *from, size_t bytes) { memcpy(to, from, bytes); } \
    void __aeabi_memclr##suffix(void *memory, size_t bytes) { memset(memory, 0, bytes); }
STRUCT_HELPERS()
STRUCT_HELPERS(4)
STRUCT_HELPERS(8)
#endif

/* Android 7 is the first whose adbd separates stdout, stderr and the exit status. */
__asm__(".pushsection .note.android.ident, \"a\", %note\n.balign 4\n"
        ".long 8, 4, 1\n.asciz \"Android\"\n.long 24\n.popsection\n");

#endif
