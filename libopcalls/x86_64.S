/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The hooks. They keep every register but the flags, since a caller may know which ones its callee
 * leaves alone. The fast paths serve an ordinary call or return, and leave all else to hooks.c.
 */
#include <sys/syscall.h>

#include "libop/calls/format.h"
#include "libopcalls/layout.h"

.macro function name, visibility=hidden
	.globl \name
	.ifc \visibility, hidden
	.hidden \name
	.endif
	.type \name, @function
	.balign 16
\name:
	.cfi_startproc
.endm

.macro end name
	.cfi_endproc
	.size \name, . - \name
.endm

.macro save registers:vararg
	.irp register, \registers
	push %\register
	.cfi_adjust_cfa_offset 8
	.endr
.endm

.macro restore registers:vararg
	.irp register, \registers
	pop %\register
	.cfi_adjust_cfa_offset -8
	.endr
.endm

#define SAVED 48

.macro return
	.cfi_remember_state
	restore r11, rdi, rsi, rdx, rcx, rax
	ret
	.cfi_restore_state
.endm

/* Takes the thread's first track into %r11. Until the epoch is set, not even the GOT is valid. */
.macro claim refused, closed
	mov opc_fresh(%rip), %eax
	test %eax, %eax
	jz \refused
	mov opc_own@gottpoff(%rip), %r11
	mov %fs:(%r11), %r11
	test %r11, %r11
	jz \refused
	cmpq $0, TRACK_BUSY(%r11)
	jne \refused
	mov %rdi, TRACK_BUSY(%r11)
	cmp TRACK_GATE(%r11), %eax
	jne \closed
.endm

/* Leaves the time in %rdx and the head of a record in %eax, and makes that time the last. */
.macro stamp too_late
	rdtsc
	shl $32, %rdx
	or %rax, %rdx
	mov %rdx, %rax
	sub TRACK_LAST(%r11), %rax
	cmp $OP_CALLS_MAX_DELTA, %rax
	ja \too_late
	mov %rdx, TRACK_LAST(%r11)
	shl $OP_CALLS_KIND_BITS, %eax
.endm

.macro commit cursor, scratch
	mov \cursor, TRACK_CURSOR(%r11)
	mov TRACK_BLOCK(%r11), \scratch
	mov \cursor, (\scratch)
.endm

/* Completes a struct registers, and calls handler(registers, %rdi, %edx). */
.macro slow handler
	save r8, r9, r10
	sub $128, %rsp
	.cfi_adjust_cfa_offset 128
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	movups %xmm\n, 16 * \n(%rsp)
	.endr
	mov %rdi, %rsi
	mov %rsp, %rdi
	save rbp
	.cfi_rel_offset %rbp, 0
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	and $-16, %rsp
	call \handler
	mov %rbp, %rsp
	.cfi_def_cfa_register %rsp
	restore rbp
	.cfi_restore %rbp
	add $128, %rsp
	.cfi_adjust_cfa_offset -128
	restore r10, r9, r8
	return
.endm

/* %rdi is the slot, %rsi the site and %rcx the frame. */
.macro entry_hook kind, slot
	save rax, rcx, rdx, rsi, rdi, r11
	lea \slot, %rdi
	claim 4f, 3f
	mov (%rdi), %rcx
	mov SAVED(%rsp), %rdx
	lea (%rcx, %rdx, 8), %eax
	imul $SITE_HASH, %eax, %eax
	shr $32 - SITE_BUCKET_BITS, %eax
	lea opc_buckets(%rip), %rsi
	mov (%rsi, %rax, 4), %eax
1:	shl $SITE_SHIFT, %eax
	jz 3f
	lea opc_sites(%rip), %rsi
	add %rax, %rsi
	mov SITE_NEXT(%rsi), %eax
	cmp SITE_CALLER(%rsi), %rcx
	jne 1b
	cmp SITE_PC(%rsi), %rdx
	jne 1b

	cmpl $0, SITE_RECORD(%rsi)
	je 3f
	mov TRACK_TOP(%r11), %rcx
	cmp FRAME_SLOT(%rcx), %rdi
	jae 3f
	cmp TRACK_LOW(%r11), %rdi
	jb 3f
	testb $FRAME_ESTIMATED, FRAME_FLAGS(%rcx)
	jnz 3f
	mov FRAME_BUDGET(%rcx), %eax
	sub $1, %eax
	jb 2f
	cmp TRACK_LAST_FRAME(%r11), %rcx
	jae 3f
	mov TRACK_CURSOR(%r11), %rdx
	cmp TRACK_LIMIT(%r11), %rdx
	jae 3f

	add $FRAME_SIZE, %rcx
	mov %rdi, FRAME_SLOT(%rcx)
	mov %rax, FRAME_BUDGET(%rcx) /* and no flags */
	mov SITE_SYMBOL(%rsi), %rax
	mov %rax, FRAME_SYMBOL(%rcx)
	stamp 3f
	mov %rdx, FRAME_TIME(%rcx)
	or SITE_RECORD(%rsi), %eax
	mov TRACK_CURSOR(%r11), %rdx
	mov %eax, (%rdx)
	add $4, %rdx
	commit %rdx, %rax
	mov %rcx, TRACK_TOP(%r11)
	sub $SITE_AREA - STUB_ENTRY, %rsi
	mov %rsi, (%rdi)
2:	movq $0, TRACK_BUSY(%r11)
	return

3:	movq $0, TRACK_BUSY(%r11)
4:	mov $\kind, %edx
	slow opc_enter
.endm

	.text

/* Comes after the prologue, which has set the frame pointer. */
	.globl _mcount
	.type _mcount, @function
function mcount, exported
_mcount:
	entry_hook HOOK_IN_FRAME, 8(%rbp)
end mcount

	.globl opc_entry_hook
	.hidden opc_entry_hook
function __fentry__, exported
opc_entry_hook:
	entry_hook HOOK_AT_ENTRY, SAVED+8(%rsp)
end __fentry__

/* A stub calls it, so its own return address is in the slot. */
function opc_return_hook
	save rax, rcx, rdx, rsi, rdi, r11
	lea SAVED(%rsp), %rdi
	claim 2f, 1f
	mov TRACK_TOP(%r11), %rcx
	cmp FRAME_SLOT(%rcx), %rdi
	jne 1f
	cmpl $0, FRAME_FLAGS(%rcx)
	jne 1f
	mov TRACK_CURSOR(%r11), %rsi
	cmp TRACK_LIMIT(%r11), %rsi
	jae 1f
	stamp 1f
	mov %ax, (%rsi)
	add $2, %rsi
	commit %rsi, %rax
	sub $FRAME_SIZE, %rcx
	mov %rcx, TRACK_TOP(%r11)
	movq $0, TRACK_BUSY(%r11)
	return

1:	movq $0, TRACK_BUSY(%r11)
2:	slow opc_leave
end opc_return_hook

/* These jump to the loader, so that it sees the program's return address. */
.macro loader name, which
function \name, exported
	save rdi, rsi, rdx
	lea 24(%rsp), %rdi
	mov $\which, %esi
	mov %rsp, %rdx
	call opc_before_loader
	restore rdx, rsi, rdi
	jmp *%rax
end \name
.endm

	loader dlopen, 0
	loader dlmopen, 1
	loader dlsym, 2

/* The child overwrites the stack, so the return address waits in a register. */
function vfork, exported
	save rax
	xor %edi, %edi
	call opc_share
	restore rax, rsi
	.cfi_register %rip, %rsi
	mov $SYS_vfork, %eax
	syscall
	save rsi
	.cfi_offset %rip, -8
	mov %rax, %rdi
	test %eax, %eax
	jnz opc_after_vfork
	ret
end vfork

function opc_syscall6
	mov %rdi, %rax
	mov %rsi, %rdi
	mov %rdx, %rsi
	mov %rcx, %rdx
	mov %r8, %r10
	mov %r9, %r8
	mov 8(%rsp), %r9
	syscall
	ret
end opc_syscall6

/*
 * To an unwinder a stub is a frame of no size, whose return address is its site's caller. libgcc
 * tells frames apart by their CFA, so that is a word above the stack pointer.
 */
	.bss
	.balign 4096
	.globl opc_stubs, opc_sites
	.hidden opc_stubs, opc_sites
opc_stubs:
	.cfi_startproc
	.cfi_personality 0x1b, opc_personality
	.cfi_val_offset %rsp, -8
	/* val_expression rip: breg16 0; const1s -32; and; const4u SITE_AREA; plus; deref */
	.cfi_escape 0x16, 16, 12, 0x80, 0, 0x09, 256 - (1 << SITE_SHIFT), 0x1a, \
		0x0c, 0, 0, 0, SITE_AREA >> 24, 0x22, 0x06
	.skip SITE_AREA
	.cfi_endproc
opc_sites:
	.skip SITE_AREA

	.section .note.GNU-stack, "", @progbits
