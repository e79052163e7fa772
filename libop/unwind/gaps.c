// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/unwind/gaps.h"

#include "libop/base/file.h"
#include "libop/unwind/cfi.h"

enum {
	WINDOW = 64 << 10, /* of each gap, only so much is looked at */
	MAX_BYTES_READ = 8 << 20,
	ALIGNMENT = 16, /* of functions, and the size of a PLT's entry */
};

/* The first bytes of a gap, or of a part of it. */
struct window {
	struct op_gaps *gaps;
	uint64_t start, end; /* of the gap */
	uint8_t *bytes;
	size_t size;
	struct op_rule usual; /* for what is not recognized */
};

/* In a pattern, '?' stands for any byte. */
#define MATCHES(window, at, pattern) matches(window, at, pattern, sizeof(pattern) - 1)
#define FIND(window, from, pattern) find(window, from, pattern, sizeof(pattern) - 1)
#define NOT_FOUND SIZE_MAX

static bool matches(const struct window *window, size_t at, const char *pattern, size_t size)
{
	if (at > window->size || size > window->size - at)
		return false;
	for (size_t i = 0; i < size; i++)
		if (pattern[i] != '?' && (uint8_t)pattern[i] != window->bytes[at + i])
			return false;
	return true;
}

static size_t find(const struct window *window, size_t from, const char *pattern, size_t size)
{
	for (size_t at = from; at < window->size; at++) {
		const uint8_t *next = memchr(window->bytes + at, *pattern, window->size - at);

		if (!next)
			break;
		at = (size_t)(next - window->bytes);
		if (matches(window, at, pattern, size))
			return at;
	}
	return NOT_FOUND;
}

/* From byte `at` of the window on. Rules must be given in the order of their bytes. */
static void give(const struct window *window, size_t at, struct op_rule rule)
{
	if (at < window->end - window->start)
		op_draft_add(window->gaps->draft, window->start + at, &rule);
}

static struct op_rule of_kind(enum op_rule_kind kind)
{
	return (struct op_rule){ .kind = kind };
}

/* A return address is looked up by the byte before it. */
static void give_trampoline(const struct window *window, size_t at, size_t size)
{
	if (at == NOT_FOUND || window->start + at == 0)
		return;
	op_draft_add(window->gaps->draft, window->start + at - 1,
		     &(struct op_rule){ .kind = OP_RULE_SIGNAL });
	give(window, at + size + 1, window->usual);
}

#ifdef __aarch64__

static void give_stubs(const struct window *window, enum op_stub_kind kind)
{
	if (kind == OP_STUBS_INIT) /* it saves its frame in its second instruction */
		give(window, 12, of_kind(OP_RULE_FRAME_POINTER));
	else
		give(window, kind == OP_STUBS_LAZY ? 2 * ALIGNMENT : 0, op_rule_of_leaf(0));
}

static void give_code(struct window *window, size_t entry)
{
	/* mov x8, #rt_sigreturn; svc #0 */
	size_t trampoline = FIND(window, 0, "\x68\x11\x80\xd2\x01\x00\x00\xd4");

	/* mov x29, sp; or Go's sub x29, sp, #8 */
	if (FIND(window, 0, "\xfd\x03\x00\x91") != NOT_FOUND ||
	    FIND(window, 0, "\xfd\x23\x00\xd1") != NOT_FOUND)
		window->usual = of_kind(OP_RULE_FRAME_POINTER);
	if (trampoline != NOT_FOUND && window->gaps->layout->code[0].size <= OP_VDSO_SIZE)
		window->usual = of_kind(OP_RULE_VDSO);
	give(window, 0, window->usual);
	if (MATCHES(window, entry, "\x1d\x00\x80\xd2")) { /* mov x29, #0 */
		give(window, entry, of_kind(OP_RULE_ROOT));
		give(window, entry + 64, window->usual);
	}
	give_trampoline(window, trampoline, 8);
}

#else

#define ENDBR "\xf3\x0f\x1e\xfa"

static void give_init(const struct window *window)
{
	size_t at = MATCHES(window, 0, ENDBR) ? 4 : 0, last = window->size - 1;

	/* sub rsp, 8 ... add rsp, 8; ret */
	if (!MATCHES(window, at, "\x48\x83\xec\x08") ||
	    !MATCHES(window, last - 4, "\x48\x83\xc4\x08\xc3"))
		return;
	give(window, 0, op_rule_of_leaf(0));
	give(window, at + 4, op_rule_of_leaf(8));
	give(window, last, op_rule_of_leaf(0));
}

/* Only GNU ld writes CFI for these. */
static void give_stubs(const struct window *window, enum op_stub_kind kind)
{
	struct op_rule rule = op_rule_of_leaf(0);
	size_t first = 0;

	if (kind == OP_STUBS_INIT)
		return give_init(window);
	if (kind == OP_STUBS_LAZY) {
		/* An entry that pushes its number does so with these bytes. mold's do not. */
		rule.operand = MATCHES(window, ALIGNMENT, "\xff\x25????\x68") ? 11
			       : MATCHES(window, ALIGNMENT, ENDBR "\x68")     ? 9
									      : 0;
		rule.kind = rule.operand ? OP_RULE_PLT : OP_RULE_PLAIN;
		first = rule.operand ? ALIGNMENT : 2 * ALIGNMENT;
	}
	give(window, first, rule);
}

/*
 * GCC's crtbegin.o: two leaves, then __do_global_dtors_aux(), which pushes rbp at byte `push`, then
 * frame_dummy(), which ends in a jump.
 */
struct start_file {
	size_t start, push, pop, end;
};

static bool find_start_file(const struct window *window, struct start_file *file)
{
	const size_t leaves = 0x70;
	size_t at = FIND(window, 0, ENDBR "\x80\x3d????\x00\x75?\x55");

	if (at == NOT_FOUND)
		return false;
	*file = (struct start_file){ at - OP_MIN(at, leaves), at + 13,
				     .pop = FIND(window, at, "\x01\x5d\xc3") };
	file->end = FIND(window, file->pop, ENDBR);
	if (file->end - at > leaves)
		return false;
	file->pop++;
	file->end += MATCHES(window, file->end + 4, "\xeb") ? 6 : 9;
	return true;
}

static void give_start_file(const struct window *window, const struct start_file *file)
{
	struct op_rule pushed = op_rule_of_leaf(8);

	pushed.place[OP_SAVED_FP] = OP_AT_CFA;
	pushed.offset[OP_SAVED_FP] = -16;
	give(window, file->start, op_rule_of_leaf(0));
	give(window, file->push + 1, pushed);
	give(window, file->pop + 1, op_rule_of_leaf(0));
	give(window, file->end, window->usual);
}

static void give_code(struct window *window, size_t entry)
{
	struct start_file file = { 0 };
	bool has_start_file = find_start_file(window, &file);
	size_t others = has_start_file ? file.end : 0;

	/* push rbp; mov rbp, rsp; or older Go's mov [rsp+N], rbp; lea rbp, [rsp+N] */
	if (FIND(window, others, "\x55\x48\x89\xe5") != NOT_FOUND ||
	    FIND(window, others, "\x48\x89\x6c\x24?\x48\x8d\x6c\x24") != NOT_FOUND)
		window->usual = of_kind(OP_RULE_FRAME_POINTER);
	give(window, 0, window->usual);
	/* glibc's clone(): syscall; test rax, rax; jl; je; ret */
	if (MATCHES(window, 0, "\x0f\x05\x48\x85\xc0\x7c?\x74\x01\xc3")) {
		struct op_rule rule = op_rule_of_leaf(0);

		rule.kind = OP_RULE_CLONE;
		give(window, 0, rule);
		give(window, 10, window->usual);
	}
	/* A loader's mov rdi, rsp; or a program's xor ebp, ebp */
	if (MATCHES(window, entry, "\x48\x89\xe7") || MATCHES(window, entry, "\x31\xed") ||
	    MATCHES(window, entry, "\x48\x31\xed")) {
		give(window, entry, of_kind(OP_RULE_ROOT));
		give(window, entry + 80, window->usual);
	}
	if (has_start_file)
		give_start_file(window, &file);
	/* mov rax, rt_sigreturn; syscall */
	give_trampoline(window, FIND(window, others, "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"), 9);
}

#endif

/* The first stubs that lie within [start, end), or NULL. */
static const struct op_stubs *next_stubs(const struct op_layout *layout, uint64_t start,
					 uint64_t end)
{
	const struct op_stubs *first = NULL;

	for (const struct op_stubs *stubs = layout->stubs;
	     stubs < layout->stubs + layout->stub_count; stubs++) {
		const struct op_extent *extent = &stubs->extent;

		if (extent->size && extent->offset >= start && extent->offset < end &&
		    extent->size <= end - extent->offset &&
		    (!first || extent->offset < first->extent.offset))
			first = stubs;
	}
	return first;
}

static void fill(struct op_gaps *gaps, const struct op_extent *code, uint64_t start, uint64_t end,
		 const struct op_stubs *stubs)
{
	uint8_t bytes[WINDOW];
	struct window window = { gaps, start, end, bytes,
				 .size = OP_MIN(end - start, sizeof(bytes)) };
	bool padding = end - start < ALIGNMENT && end % ALIGNMENT == 0 && !stubs;

	window.usual.operand = padding ? OP_HINT_PADDING : OP_HINT_NONE;
	give(&window, 0, window.usual);
	if (start == end || padding || gaps->bytes_read > MAX_BYTES_READ ||
	    op_read_at(gaps->layout->fd, bytes, window.size, start))
		return;
	gaps->bytes_read += OP_MAX(window.size, (size_t)512);
	if (stubs)
		give_stubs(&window, stubs->kind);
	else
		give_code(&window, gaps->layout->entry - code->address + code->offset - start);
}

bool op_gaps_fill(struct op_gaps *gaps, uint64_t start, uint64_t end)
{
	const struct op_layout *layout = gaps->layout;

	if (start < end)
		op_draft_add(gaps->draft, start, &(struct op_rule){ .kind = OP_RULE_NONE });
	for (const struct op_extent *code = layout->code; code < layout->code + layout->code_count;
	     code++) {
		uint64_t at = OP_MAX(start, code->offset),
			 stop = OP_MIN(end, code->offset + code->size);

		while (at < stop) {
			const struct op_stubs *stubs = next_stubs(layout, at, stop);
			uint64_t next = stubs ? stubs->extent.offset : stop;

			fill(gaps, code, at, next, NULL);
			at = next + (stubs ? stubs->extent.size : 0);
			fill(gaps, code, next, at, stubs);
			start = at;
		}
	}
	return !gaps->draft->failure;
}
