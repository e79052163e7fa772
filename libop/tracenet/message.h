// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Version 3 of trace-cmd's network protocol, as bytes. On a TCP connection:
 *
 *	listener	"tracecmd"
 *	client		"-1V3\0"
 *	listener	"V3\0"
 *	client		"766679\0\0"
 *	listener	"OK"
 *	client		OFFER		the CPUs, the size of a page, and options such as "tcp"
 *	listener	PORTS		one for each CPU, to which the client then sends bare pages
 *	client		HEAD..., HEAD_END	the start of a trace.dat
 *	client		CLOSE		after the last page
 *
 * A message has its size, its command and the size of its fields; then the fields; then data.
 * Numbers have 32 bits and are big-endian.
 *
 * That cannot tell of a lost datagram or of a full disk. So our client offers the option
 * OP_NET_EXTENSION, which trace-cmd passes over, and our listener repeats it after the ports. Then
 * each datagram ends in its number, from 0 for each CPU; over UDP a TALLY of the pages precedes
 * CLOSE; and the listener ends with a RECEIPT, which may also take the place of PORTS.
 */
#pragma once

#include "libop/base/buf.h"
#include "libop/base/cursor.h"

#define OP_NET_GREETING "tracecmd"
#define OP_NET_VERSION_WANTED "-1V3"
#define OP_NET_VERSION_GRANTED "V3"
#define OP_NET_MAGIC "766679\0"
#define OP_NET_AGREED "OK"
#define OP_NET_EXTENSION "oprism-1"

enum {
	OP_NET_NUMBER_SIZE = 4,
	OP_NET_FRAME_SIZE = 3 * OP_NET_NUMBER_SIZE,
	OP_NET_MAX_MESSAGE = 8192,
	OP_NET_MAX_CPUS = 1024, /* their ports must fit a message */
	OP_NET_MIN_PAGE = 4096,
	OP_NET_MAX_PAGE = 65536,
	OP_NET_MAX_UDP_PAGE = 32768,
};

enum op_net_command {
	OP_NET_CLOSE = 0,
	OP_NET_OFFER = 1,
	OP_NET_PORTS = 2,
	OP_NET_HEAD = 3,
	OP_NET_HEAD_END = 4,
	OP_NET_TALLY = 0x4f500001,
	OP_NET_RECEIPT = 0x4f500002,
};

/* The field of a receipt. Its data is a sentence. */
enum op_net_outcome {
	OP_NET_WHOLE,
	OP_NET_GAPS,
	OP_NET_FAILED, /* refused, cut off or not saved */
};

struct op_net_message {
	uint32_t command;
	struct op_cursor fields, data;
};

struct op_net_terms {
	uint32_t cpus, page_size;
	bool tcp, extended;
};

uint32_t op_net_number(struct op_cursor *cursor);
void op_net_put_number(struct op_buf *out, uint32_t number);

/* Yields 1 and steps over a message, 0 if the input holds only a part of one, or -1. */
int op_net_take(struct op_cursor *input, struct op_net_message *message, struct op_error *error);
/* A message without fields. */
void op_net_put(struct op_buf *out, enum op_net_command command, const void *data, size_t size);

int op_net_check_terms(const struct op_net_terms *terms, struct op_error *error);
void op_net_put_offer(struct op_buf *out, const struct op_net_terms *terms);
/* Sets `extended` even if the terms are then refused. */
int op_net_read_offer(struct op_net_message message, struct op_net_terms *terms,
		      struct op_error *error);

void op_net_put_ports(struct op_buf *out, const struct op_net_terms *terms, const uint16_t *ports);
/* Fills a port for each of the terms' CPUs, and sets `extended` to the listener's answer. */
int op_net_read_ports(struct op_net_message message, struct op_net_terms *terms, uint16_t *ports,
		      struct op_error *error);

void op_net_put_receipt(struct op_buf *out, enum op_net_outcome outcome, const char *text);
enum op_net_outcome op_net_read_receipt(struct op_net_message message, const char **text);
