// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Usage: send_trace ADDRESS tcp|udp PAGE_SIZE HEAD PAGES...
 * Sends a recording through the client library. There is a file of pages for each CPU.
 */
#include <signal.h>
#include <string.h>

#include "libop/base/cli.h"
#include "libop/base/file.h"
#include "libop/tracenet/client.h"

enum {
	FIRST_CPU = 5,
	MAX_FILE = 1 << 30,
};

static void free_client(struct op_trace_client **client)
{
	op_trace_client_free(*client);
}

static int load(const char *path, struct op_buf *into, struct op_error *error)
{
	if (op_read_file(AT_FDCWD, path, MAX_FILE, into))
		return op_fail_errno(error, "cannot read %s", path);
	return 0;
}

static int send_pages(int socket, const char *path, size_t page_size, struct op_error *error)
{
	op_auto_buf struct op_buf pages = { 0 };

	if (load(path, &pages, error))
		return -1;
	for (size_t at = 0; at < pages.len; at += page_size)
		if (op_write_all(socket, pages.data + at, OP_MIN(page_size, pages.len - at)))
			return op_fail_errno(error, "cannot send %s", path);
	return 0;
}

static int send_trace(int argc, char **argv, struct op_error *error)
{
	OP_GUARD(free_client) struct op_trace_client *client = NULL;
	op_auto_buf struct op_buf head = { 0 };
	uint64_t page_size;

	if (argc < FIRST_CPU)
		return op_fail(error, EINVAL, "it takes ADDRESS tcp|udp PAGE_SIZE HEAD PAGES...");
	if (op_cli_number("PAGE_SIZE", argv[3], 1, MAX_FILE, &page_size, error) ||
	    load(argv[4], &head, error))
		return -1;
	struct op_trace_offer offer = {
		.address = argv[1],
		.tcp = strcmp(argv[2], "tcp") == 0,
		.cpus = (unsigned)(argc - FIRST_CPU),
		.page_size = page_size,
		.head = head.data,
		.head_size = head.len,
	};

	if (op_trace_client_open(&client, &offer, error))
		return -1;
	for (unsigned cpu = 0; cpu < offer.cpus; cpu++)
		if (send_pages(op_trace_client_socket(client, cpu), argv[FIRST_CPU + cpu],
			       page_size, error))
			return -1;
	return op_trace_client_finish(client, error);
}

int main(int argc, char **argv)
{
	struct op_error error;

	signal(SIGPIPE, SIG_IGN);
	return send_trace(argc, argv, &error) ? op_cli_fail("send_trace: ", &error, 1) : 0;
}
