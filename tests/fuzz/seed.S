/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For make_seeds.py: the rarer kinds of CFI, code without any, and a Go table. x86-64 only. */
	.text
	.globl _start, main
	.type main, @function
main:	.cfi_startproc
	.cfi_personality 0x1b, main
	.cfi_lsda 0x1b, main
	push %rbp
	.cfi_adjust_cfa_offset 8
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	.cfi_remember_state
	.cfi_register %rbx, %r12
	nop
	.cfi_undefined %rbx
	.cfi_same_value %rbp
	.skip 70, 0x90
	.cfi_val_offset %rbp, -8
	.cfi_escape 0x2e, 8		/* GNU_args_size */
	.skip 300, 0x90
	.cfi_restore_state
	.cfi_escape 0x0f, 3, 0x76, 0x78, 0x06	/* the CFA is at rbp - 8 */
	.cfi_escape 0x10, 6, 2, 0x76, 0		/* rbp is at rbp */
	nop
	.cfi_restore %rbp
	.cfi_escape 0x12, 7, 0x7f	/* def_cfa_sf */
	ret
	.cfi_endproc
	.size main, . - main

	/* The end of glibc's clone() */
	.byte 0x0f, 0x05, 0x48, 0x85, 0xc0, 0x7c, 0x13, 0x74, 0x01, 0xc3
_start:	xor %ebp, %ebp
	.skip 90, 0x90
	push %rbp
	mov %rsp, %rbp
	mov $15, %rax
	syscall
	.skip 20, 0x90

handler: .cfi_startproc
	.cfi_signal_frame
	.cfi_escape 0x0f, 4, 0x77, 0xa0, 1, 0x06
	mov $15, %rax
	syscall
	.cfi_endproc

root:	.cfi_startproc
	.cfi_undefined %rip
	hlt
	.cfi_endproc

	.section .gopclntab, "a"
table:	.long 0xfffffff1
	.byte 0, 0, 1, 8
	.quad 2, 1, main
	.quad names - table, units - table, files - table, values - table, index - table
names:	.asciz "main.first"
name2:	.asciz "main.second"
units:	.long 0
files:	.asciz "main.go"
values:	.byte 0
file:	.byte 2, 32, 0
lines:	.byte 20, 4, 2, 8, 3, 20, 0
index:	.long 0, first - index, 32, second - index, 64
first:	.long 0, 0, 0, 0, 0, file - values, lines - values, 0, 0
second:	.long 32, name2 - names, 0, 0, 0, file - values, lines - values, 0, 0
