// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/image/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#include "libop/base/clock.h"
#include "libop/base/error.h"
#include "libop/base/text.h"
#include "libop/base/watchdog.h"

#define TIME_LIMIT (50 * OP_MILLISECOND)

enum {
	MAX_MANGLED = 8 * 1024,
	MAX_SCOPE_COPIES = 16 * 1024,
	MAX_OVERRUNS = 20,
};

struct output {
	char mangled[MAX_MANGLED + 1];
	char text[64 * 1024];
	size_t len;
	bool bare;
	jmp_buf too_long;
};

/* Back-references let a short name expand exponentially, and only a jump can stop libiberty. */
static void collect(const char *piece, size_t size, void *context)
{
	struct output *output = context;

	if (size >= sizeof(output->text) - output->len)
		longjmp(output->too_long, 1);
	memcpy(output->text + output->len, piece, size);
	output->len += size;
	output->text[output->len] = '\0';
}

/*
 * libiberty refuses C++ names over 1 KiB, which templates do produce, because its tables are on the
 * stack. The largest grows with the product of templates and references; this bounds it.
 */
static bool fits_the_stack(const char *name)
{
	size_t templates = 0, references = 0;

	for (; *name; name++) {
		templates += *name == 'I';
		references += (*name == 'R' || *name == 'O') && (name[1] == 'T' || name[1] == 'S');
	}
	return templates * references <= MAX_SCOPE_COPIES;
}

/* Leaves the output empty unless it succeeds. */
static void expand(void *context)
{
	struct output *output = context;
	const int options = DMGL_ANSI | (output->bare ? DMGL_VERBOSE : DMGL_PARAMS);
	const char *name = output->mangled;

	output->len = 0;
	if (setjmp(output->too_long)) {
		output->len = 0;
		return;
	}
	/* Rust first: its older names are valid C++ names too. */
	if (rust_demangle_callback(name, DMGL_PARAMS | DMGL_ANSI, collect, output))
		return;
	output->len = 0;
	if (!cplus_demangle_v3_callback(
		    name, options | (fits_the_stack(name) ? DMGL_NO_RECURSE_LIMIT : 0), collect,
		    output))
		output->len = 0;
}

/* Some short names keep libiberty busy for years without any output. */
static bool expand_in_time(struct output *output)
{
	static __thread unsigned overruns;

	if (overruns == MAX_OVERRUNS)
		return false;
	if (op_watchdog_run(expand, output, TIME_LIMIT))
		return output->len > 0;
	if (++overruns == MAX_OVERRUNS)
		op_warn("warning: %u names took too long to demangle, so the rest stay mangled.",
			overruns);
	return false;
}

/* The length of the default template argument at `text`, with its comma and padding, or 0. */
static size_t default_argument(const char *text)
{
	static const char *const defaults[] = {
		", std::allocator<", ", std::char_traits<", ", std::default_delete<",
		", std::less<",	     ", std::hash<",	    ", std::equal_to<",
	};
	bool known = false;
	size_t depth = 0;

	for (size_t i = 0; i < OP_COUNT(defaults); i++)
		known |= op_starts_with(text, defaults[i]);
	for (size_t i = 0; known && text[i]; i++) {
		depth += text[i] == '<';
		if (text[i] != '>' || --depth)
			continue;
		if (op_starts_with(text + i, "> >"))
			return i + 2;
		return text[i + 1] == ',' ? i + 1 : 0;
	}
	return 0;
}

/* Replaces `from` where it starts a word. `to` is no longer than `from`. */
static void replace(char *text, const char *from, const char *to)
{
	char *out = text;

	for (const char *in = text; *in;) {
		bool in_word = out > text && (isalnum((unsigned char)out[-1]) || out[-1] == '_');

		if (!in_word && op_starts_with(in, from)) {
			in += strlen(from);
			out = mempcpy(out, to, strlen(to));
		} else {
			*out++ = *in++;
		}
	}
	*out = '\0';
}

static void shorten(char *text)
{
	char *out = text;
	long depth = 0;

	for (const char *in = text; *in;) {
		size_t skipped = depth > 0 ? default_argument(in) : 0;

		if (op_starts_with(in, " >") && out > text && out[-1] == '>')
			skipped = 1;
		in += skipped;
		if (skipped)
			continue;
		depth += (*in == '<') - (*in == '>');
		*out++ = *in++;
	}
	*out = '\0';
	replace(text, "std::__cxx11::", "");
	replace(text, "std::__1::", "");
	replace(text, "std::", "");
	replace(text, "basic_string<char>", "string");
}

const char *op_demangle(struct op_pool *pool, const char *name, enum op_demangling style)
{
	/* A suffix such as "@plt" is no part of the mangled name. */
	size_t length = strcspn(name, "@"), suffix = strlen(name + length);
	bool mangled = op_starts_with(name, "_Z") || op_starts_with(name, "_R") ||
		       op_starts_with(name, "_GLOBAL_");
	struct output output;

	if (style == OP_DEMANGLE_NONE || !mangled || length > MAX_MANGLED)
		return op_pool_string(pool, name);
	op_copy_text(output.mangled, length + 1, name);
	output.bare = style == OP_DEMANGLE_BARE;
	if (!expand_in_time(&output) || suffix >= sizeof(output.text) - output.len)
		return op_pool_string(pool, name);
	memcpy(output.text + output.len, name + length, suffix + 1);
	if (style == OP_DEMANGLE_SMART)
		shorten(output.text);
	return op_pool_string(pool, output.text);
}
