/* void swvi_sampler_call_on_stack(void *argument, void (*function)(void *), void *top) */
    .text
    .globl swvi_sampler_call_on_stack
    .hidden swvi_sampler_call_on_stack
    .type swvi_sampler_call_on_stack, @function
swvi_sampler_call_on_stack:
    .cfi_startproc
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    mov %rdx, %rsp
    call *%rsi
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    ret
    .cfi_endproc
    .size swvi_sampler_call_on_stack, . - swvi_sampler_call_on_stack

    .section .note.GNU-stack, "", @progbits
