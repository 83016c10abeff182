/* Code that is copied into another process. Here it is only data. */
#include <sys/syscall.h>

#include "cli/attach/stub.h"

#define AF_UNIX 1
#define SEQPACKET_CLOEXEC 0x80005
#define ADDRESS_BYTES 110
#define MSG_CMSG_CLOEXEC 0x40000000
#define MSG_NOSIGNAL 0x4000
#define CLOSE_RANGE_UNSHARE 2
#define RTLD_NOW 2

/* The stub's frame. */
#define MESSAGE 0 /* a struct msghdr */
#define PIECE 56  /* its struct iovec */
#define CONTROL 72
#define FILE_FD (CONTROL + 16)
#define SECRET 96
#define TEXT 112
#define TEXT_BYTES 512
#define FRAME_BYTES (TEXT + TEXT_BYTES)

.macro system number
        mov     $\number, %eax
        syscall
.endm

        .section .rodata
        .globl  swvi_stub, swvi_stub_end, swvi_finisher, swvi_finisher_end

/* A thread's routine: see stub.h. rbx holds the orders, r12 the socket and r13 the agent. */
swvi_stub:
.Lstart:
        endbr64
        push    %rbx
        push    %r12
        push    %r13
        sub     $FRAME_BYTES, %rsp
        lea     .Lstart + STUB_ORDERS(%rip), %rbx
        call    *ORDER_SELF(%rbx)
        mov     %rax, %rdi
        call    *ORDER_DETACH(%rbx)

        /* With a table of its own, the thread takes no descriptor's number from the host. */
        xor     %edi, %edi
        mov     $-1, %esi
        mov     $CLOSE_RANGE_UNSHARE, %edx
        system  SYS_close_range

        mov     $AF_UNIX, %edi
        mov     $SEQPACKET_CLOEXEC, %esi
        xor     %edx, %edx
        system  SYS_socket
        mov     %rax, %r12
        mov     %rax, %rdi
        lea     ORDER_ADDRESS(%rbx), %rsi
        mov     $ADDRESS_BYTES, %edx
        system  SYS_connect
        test    %rax, %rax
        jnz     .Lleave

        mov     %rsp, %rdi
        mov     $TEXT, %ecx
        rep stosb
        lea     PIECE(%rsp), %rax
        mov     %rax, MESSAGE + 16(%rsp)
        movq    $1, MESSAGE + 24(%rsp)
        lea     CONTROL(%rsp), %rax
        mov     %rax, MESSAGE + 32(%rsp)
        movq    $20, MESSAGE + 40(%rsp)
        lea     SECRET(%rsp), %rax
        mov     %rax, PIECE(%rsp)
        movq    $16, PIECE + 8(%rsp)
        movl    $-1, FILE_FD(%rsp)
        mov     %r12, %rdi
        mov     %rsp, %rsi
        mov     $MSG_CMSG_CLOEXEC, %edx
        system  SYS_recvmsg
        mov     SECRET(%rsp), %rax
        mov     SECRET + 8(%rsp), %rdx
        xor     ORDER_SECRET(%rbx), %rax
        xor     ORDER_SECRET + 8(%rbx), %rdx
        xor     %r13d, %r13d
        or      %rdx, %rax
        jnz     .Lclose_file

        mov     ORDER_ENTRY(%rbx), %r13
        test    %r13, %r13
        jnz     .Lclose_file
        cmpb    $0, ORDER_PATH(%rbx)
        je      .Lby_descriptor
        lea     ORDER_PATH(%rbx), %rdi
        mov     $RTLD_NOW, %esi
        call    *ORDER_OPEN(%rbx)
        test    %rax, %rax
        jnz     .Lloaded
.Lby_descriptor:
        lea     .Ldescriptor_path(%rip), %rdx
        mov     FILE_FD(%rsp), %ecx
        call    .Lformat
        lea     TEXT(%rsp), %rdi
        mov     $RTLD_NOW, %esi
        call    *ORDER_OPEN(%rbx)
        test    %rax, %rax
        jz      .Lcomplain
.Lloaded:
        mov     %rax, %rdi
        lea     ORDER_ENTRY_NAME(%rbx), %rsi
        call    *ORDER_FIND(%rbx)
        mov     %rax, %r13
        test    %rax, %rax
        jnz     .Lclose_file
.Lcomplain:
        call    *ORDER_ERROR(%rbx)
        lea     .Lmessage(%rip), %rdx
        mov     %rax, %rcx
        call    .Lformat
        mov     %r12, %rdi
        lea     TEXT(%rsp), %rsi
        mov     %eax, %edx
        mov     $MSG_NOSIGNAL, %r10d
        xor     %r8d, %r8d
        xor     %r9d, %r9d
        system  SYS_sendto
.Lclose_file:
        mov     FILE_FD(%rsp), %edi
        system  SYS_close
        test    %r13, %r13
        jnz     .Lgo_on
.Lleave:
        mov     %r12, %rdi
        system  SYS_close
        mov     ORDER_UNMAP(%rbx), %r13

        /* munmap or the agent is jumped to, so nothing returns here. The agent unmaps the stub. */
.Lgo_on:
        lea     .Lstart(%rip), %rdi
        mov     $STUB_BYTES, %esi
        mov     %r12d, %edx
        mov     %r13, %rax
        add     $FRAME_BYTES, %rsp
        pop     %r13
        pop     %r12
        pop     %rbx
        jmp     *%rax

/* snprintf into the frame's text, with the format in rdx and its argument in rcx. */
.Lformat:
        lea     TEXT + 8(%rsp), %rdi
        mov     $TEXT_BYTES, %esi
        xor     %eax, %eax
        jmp     *ORDER_FORMAT(%rbx)

/* The loader remembers the path, so it is spelt as no program would spell its own. */
.Ldescriptor_path:
        .asciz  "/proc/thread-self/fd/././%d"
.Lmessage:
        .asciz  "%.500s"
        .org    .Lstart + STUB_ORDERS
swvi_stub_end:

/* Does the rest of a transfer, and returns as if it had been one call: see mending.c. */
swvi_finisher:
        syscall
        pop     %rcx
        test    %rax, %rax
        jns     1f
        xor     %eax, %eax
1:      add     %rcx, %rax
        pop     %rdi
        pop     %rsi
        pop     %rdx
        pop     %r10
        pop     %rcx
        pop     %rsp
        jmp     *%rcx
swvi_finisher_end:

        .section .note.GNU-stack, "", %progbits
