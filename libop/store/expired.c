// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/store/expired.h"

#include <inttypes.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"

/* Spans that lie further apart stay apart, or one step of the clock would cover all between. */
#define MAX_GAP (3600 * OP_SECOND)

enum {
	MAX_SPANS = 64,
	MAX_LINE = 44
};

static void spans_free(struct op_spans *spans)
{
	op_vec_free(spans);
}

int op_expired_read(int session, struct op_spans *spans)
{
	op_auto_close int fd = op_open_regular(session, OP_EXPIRED_NAME, O_NOFOLLOW, NULL);
	char text[MAX_SPANS * MAX_LINE], *rest = text;
	ssize_t size = fd < 0 ? 0 : read(fd, text, sizeof(text) - 1);

	text[OP_MAX(size, 0)] = '\0';
	while (rest) {
		char *to = strsep(&rest, "\n"), *from = strsep(&to, " ");
		struct op_span span;

		if (to && op_parse_number(from, UINT64_MAX, &span.from) &&
		    op_parse_number(to, UINT64_MAX, &span.to) && span.from < span.to &&
		    op_vec_push(spans, span))
			return -1;
	}
	return 0;
}

int op_expired_add(int session, struct op_span span)
{
	OP_GUARD(spans_free) struct op_spans spans = { 0 };
	op_auto_buf struct op_buf text = { 0 };

	text.failed = op_expired_read(session, &spans);
	for (size_t i = spans.len < MAX_SPANS ? 0 : spans.len - MAX_SPANS + 1; i < spans.len; i++) {
		struct op_span old = spans.at[i];

		if (old.from <= op_add_saturated(span.to, MAX_GAP) &&
		    span.from <= op_add_saturated(old.to, MAX_GAP))
			span = (struct op_span){ OP_MIN(old.from, span.from),
						 OP_MAX(old.to, span.to) };
		else
			op_buf_printf(&text, "%" PRIu64 " %" PRIu64 "\n", old.from, old.to);
	}
	op_buf_printf(&text, "%" PRIu64 " %" PRIu64 "\n", span.from, span.to);
	if (text.failed) {
		errno = ENOMEM;
		return -1;
	}
	return op_replace_file(session, OP_EXPIRED_NAME, text.data, text.len, 0644);
}
