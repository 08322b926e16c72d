/* Every object with EXIDX entries refers to these, only so that a static link takes in an unwinder.
   An unwinder calls its own. Left undefined, they would make the libraries need libgcc_s. */

        .text
        .irp index, 0, 1, 2
        .globl __aeabi_unwind_cpp_pr\index
        .hidden __aeabi_unwind_cpp_pr\index
        .type __aeabi_unwind_cpp_pr\index, %function
__aeabi_unwind_cpp_pr\index:
        .endr
        udf #0

        .section .note.GNU-stack, "", %progbits
