/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The only hooks here are those of -finstrument-functions, so no return address is changed. */
#include <sys/syscall.h>

#include "libopcalls/layout.h"

#define VFORK_FLAGS 0x4111 /* CLONE_VM | CLONE_VFORK | SIGCHLD */

	.text
	.globl vfork
	.type vfork, %function
vfork:
	.cfi_startproc
	stp x29, x30, [sp, -16]!
	.cfi_adjust_cfa_offset 16
	.cfi_rel_offset x30, 8
	mov x0, 0
	bl opc_share
	ldp x29, x30, [sp], 16
	.cfi_adjust_cfa_offset -16
	.cfi_restore x30
	mov x0, VFORK_FLAGS
	mov x1, sp
	mov x8, SYS_clone
	svc 0
	cbz x0, 1f
	b opc_after_vfork
1:	ret
	.cfi_endproc
	.size vfork, . - vfork

	.globl opc_syscall6, opc_return_hook
	.hidden opc_syscall6, opc_return_hook
	.type opc_syscall6, %function
opc_syscall6:
	.cfi_startproc
	mov x8, x0
	mov x0, x1
	mov x1, x2
	mov x2, x3
	mov x3, x4
	mov x4, x5
	mov x5, x6
	svc 0
opc_return_hook:
	ret
	.cfi_endproc
	.size opc_syscall6, . - opc_syscall6

	.bss
	.balign 4096
	.globl opc_stubs, opc_sites
	.hidden opc_stubs, opc_sites
opc_stubs:
	.skip SITE_AREA
opc_sites:
	.skip SITE_AREA

	.section .note.GNU-stack, "", %progbits
