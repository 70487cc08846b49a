#include "client/c/copy_kernel.h"

enum { LARGEST_COPY = 1 << 20 };

_Static_assert(sizeof(rc_tensor_copy[RC_COPIES_A_LAUNCH]) == 384 && sizeof(rc_tensor_copy) == 24 &&
                   RC_COPY_VECTOR == 16,
               "the kernel's text has these sizes");

const char rc_copy_kernel_name[] = "robocached_copy";
const char rc_copy_kernel_text[] =
    ".version 6.0\n"
    ".target sm_50\n"
    ".address_size 64\n"
    ".visible .entry robocached_copy(.param .align 8 .b8 copies[384]) {\n"
    "    .reg .u32 which, block, threads, thread, w, x, y, z;\n"
    "    .reg .u64 copy, to, from, left, offset;\n"
    "    .reg .pred done, part;\n"
    "    mov.u32 which, %ctaid.y;\n"
    "    mov.u64 copy, copies;\n"
    "    mad.wide.u32 copy, which, 24, copy;\n"
    "    ld.param.u64 to, [copy];\n"
    "    ld.param.u64 from, [copy + 8];\n"
    "    ld.param.u64 left, [copy + 16];\n"
    "    mov.u32 block, %ctaid.x;\n"
    "    mov.u32 threads, %ntid.x;\n"
    "    mov.u32 thread, %tid.x;\n"
    "    mad.lo.u32 thread, block, threads, thread;\n"
    "    mul.wide.u32 offset, thread, 16;\n"
    "    setp.ge.u64 done, offset, left;\n"
    "    @done ret;\n"
    "    add.u64 to, to, offset;\n"
    "    add.u64 from, from, offset;\n"
    "    sub.u64 left, left, offset;\n"
    "    setp.lt.u64 part, left, 16;\n"
    "    @part bra BYTES;\n"
    "    ld.v4.u32 {w, x, y, z}, [from];\n"
    "    st.v4.u32 [to], {w, x, y, z};\n"
    "    ret;\n"
    "BYTES:\n"
    "    .pragma \"nounroll\";\n"
    "    ld.u8 x, [from];\n"
    "    st.u8 [to], x;\n"
    "    add.u64 from, from, 1;\n"
    "    add.u64 to, to, 1;\n"
    "    sub.u64 left, left, 1;\n"
    "    setp.ne.u64 part, left, 0;\n"
    "    @part bra BYTES;\n"
    "    ret;\n"
    "}\n";

bool rc_copy_suits_kernel(const rc_tensor_copy *copy) {
    return copy->bytes > 0 && copy->bytes <= LARGEST_COPY &&
           ((uintptr_t)copy->to | (uintptr_t)copy->from) % RC_COPY_VECTOR == 0;
}
