// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The listener's files. All are new, and are made by a name of one component in its directory, so
 * no link is followed and nothing is replaced. A trace gets its name only when it is whole.
 */
#include <inttypes.h>
#include <sys/statvfs.h>

#include "libop/base/file.h"
#include "libop/base/random.h"
#include "utils/trace/listen.h"

enum {
	SPACE_CHECK_STEP = 4 << 20,
	WRITE_SIZE = 1 << 20,
	MAX_NAMESAKES = 1000,
};

struct draft {
	int dir, fd;
	char name[40];
};

/* Only for the owner: a trace has the addresses of its kernel's functions. */
static int open_draft(struct draft *draft, struct op_error *error)
{
	snprintf(draft->name, sizeof(draft->name), ".optrace-%016" PRIx64, op_random_seed());
	draft->fd = openat(draft->dir, draft->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (draft->fd >= 0)
		return 0;
	*draft->name = '\0';
	return op_fail_errno(error, "cannot make a file");
}

static void drop_draft(struct draft *draft)
{
	if (*draft->name)
		unlinkat(draft->dir, draft->name, 0);
	op_close(&draft->fd);
}

/* Saving needs the spool's size once more. */
static int check_space(const struct listen_spool *spool, struct op_error *error)
{
	uint64_t needed = spool->config->min_free + spool->size + 2 * (uint64_t)SPACE_CHECK_STEP;
	struct statvfs disk;

	if (!fstatvfs(spool->fd, &disk) && disk.f_blocks &&
	    op_mul_saturated(disk.f_bavail, disk.f_frsize) < needed)
		return op_fail(error, ENOSPC, "the listener's disk is too full for its --min-free");
	return 0;
}

int listen_spool_open(struct listen_spool *spool, struct op_error *error)
{
	OP_GUARD(drop_draft) struct draft draft = { .dir = spool->config->dir, .fd = -1 };

	if (open_draft(&draft, error))
		return -1;
	spool->fd = op_take_fd(&draft.fd);
	return check_space(spool, error);
}

int listen_spool_add(void *context, const uint8_t *page, struct op_error *error)
{
	struct listen_spool *spool = context;

	if (spool->size + spool->page_size > spool->config->max_size)
		return op_fail(error, EFBIG,
			       "it reached the listener's --max-size of %" PRIu64 " bytes",
			       spool->config->max_size);
	if (spool->size % SPACE_CHECK_STEP == 0 && check_space(spool, error))
		return -1;
	if (op_write_all(spool->fd, page, spool->page_size))
		return op_fail_errno(error, "cannot store a page");
	spool->size += spool->page_size;
	return 0;
}

struct writer {
	const struct listen_spool *spool;
	const struct op_net_layout *layout;
	int fd;
	struct op_buf waiting;
};

static int flush(struct writer *writer)
{
	size_t size = writer->waiting.len;

	writer->waiting.len = 0;
	errno = ENOMEM;
	return writer->waiting.failed ? -1 : op_write_all(writer->fd, writer->waiting.data, size);
}

/* Room for the next page of the file, or NULL with errno. */
static uint8_t *next_page(struct writer *writer)
{
	if (writer->waiting.len >= WRITE_SIZE && flush(writer))
		return NULL;
	uint8_t *page = op_buf_reserve(&writer->waiting, writer->layout->page_size);

	errno = ENOMEM;
	if (page)
		writer->waiting.len += writer->layout->page_size;
	return page;
}

static int load_page(const struct writer *writer, const struct op_net_entry *entry, uint8_t *page)
{
	size_t size = writer->layout->page_size;

	return page ? op_read_at(writer->spool->fd, page, size, (uint64_t)entry->slot * size) : -1;
}

/* A gap at a CPU's end is a page of its own, at the time of the last event in `last`. */
static int write_last_gap(struct writer *writer, const struct op_net_entry *last)
{
	uint8_t *page = next_page(writer);

	if (!page || (last && load_page(writer, last, page)))
		return -1;
	op_net_page_make_gap(writer->layout, page,
			     last ? op_net_page_end(writer->layout, page) : 0);
	return 0;
}

static int write_pages(struct writer *writer, const struct op_net_ledger *ledger)
{
	const struct op_net_entry *entries = ledger->entries.at;
	size_t done = 0;

	for (uint32_t cpu = 0; cpu < ledger->terms.cpus; cpu++) {
		const struct op_net_lane *lane = &ledger->lanes[cpu];

		for (size_t end = done + lane->kept; done < end; done++) {
			uint8_t *page = next_page(writer);

			if (load_page(writer, &entries[done], page))
				return -1;
			if (entries[done].after_gap)
				op_net_page_mark_gap(writer->layout, page);
		}
		/* A CPU without pages borrows a time, so that the trace does not begin at 0. */
		if (lane->ends_in_gap &&
		    write_last_gap(writer, done ? &entries[done - 1] : entries))
			return -1;
	}
	return flush(writer);
}

static int write_trace(const struct listen_spool *spool, const struct listen_trace *trace, int fd)
{
	struct writer writer = { .spool = spool, .layout = &trace->head->layout, .fd = fd };
	const struct op_net_ledger *ledger = trace->ledger;
	uint64_t pages[OP_NET_MAX_CPUS];

	for (uint32_t cpu = 0; cpu < ledger->terms.cpus; cpu++)
		pages[cpu] = ledger->lanes[cpu].kept + ledger->lanes[cpu].ends_in_gap;
	op_net_head_write(trace->head, pages, trace->remarks, &writer.waiting);
	int result = write_pages(&writer, ledger) || fdatasync(fd) ? -1 : 0;

	op_buf_free(&writer.waiting);
	return result;
}

/* Some file systems have only one of the two ways that spare an existing file. */
static int christen(struct draft *draft, const char *name)
{
	if (renameat2(draft->dir, draft->name, draft->dir, name, RENAME_NOREPLACE))
		return errno == EEXIST ? -1 : linkat(draft->dir, draft->name, draft->dir, name, 0);
	*draft->name = '\0';
	return 0;
}

int listen_spool_save(const struct listen_spool *spool, const struct listen_trace *trace,
		      struct op_buf *name, struct op_error *error)
{
	OP_GUARD(drop_draft) struct draft draft = { .dir = spool->config->dir, .fd = -1 };

	if (open_draft(&draft, error))
		return -1;
	if (write_trace(spool, trace, draft.fd))
		return op_fail_errno(error, "cannot write the trace");
	for (int attempt = 1; attempt <= MAX_NAMESAKES; attempt++) {
		name->len = 0;
		op_buf_printf(name, "%s.%s:%d", spool->config->prefix,
			      op_net_host_name(trace->client).text, op_net_port(trace->client));
		if (attempt > 1)
			op_buf_printf(name, ".%d", attempt);
		op_buf_printf(name, "%s.dat", trace->partial ? ".partial" : "");
		if (!christen(&draft, op_buf_text(name)))
			return 0;
		if (errno != EEXIST)
			break;
	}
	return op_fail_errno(error, "cannot name the trace %s", op_buf_text(name));
}
