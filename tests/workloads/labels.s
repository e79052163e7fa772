/* Known answer: the extents of symbols in assembly code. It is linked, but never run. */
/* clang-format off */
	.text
	.globl	_start, _stext, __internal_name
	.weak	public_name
	.type	sized, %function
	.type	nested, %function
	.type	__internal_name, %function
	.type	public_name, %function
_stext:
_start:
	.fill	16, 1, 0
sized:
	.fill	4, 1, 0
label_inside:
	.fill	4, 1, 0
nested:
	.fill	4, 1, 0
	.size	nested, 4
	.fill	4, 1, 0
	.size	sized, 16
	.fill	16, 1, 0	/* in no symbol */
__internal_name:
public_name:
	.fill	16, 1, 0
	.size	__internal_name, 16
	.size	public_name, 16
sizeless:
	.fill	16, 1, 0

	.section .nameless, "ax"
	.fill	16, 1, 0
