// SPDX-License-Identifier: GPL-2.0-or-later
/* libmicrohttpd. It is loaded on demand: with its TLS libraries it would slow every export. */
#pragma once

#include <microhttpd.h>

#include "libop/base/error.h"

#define PP_HTTP_FUNCTIONS(X)                                                                       \
	X(start_daemon);                                                                           \
	X(stop_daemon);                                                                            \
	X(run);                                                                                    \
	X(get_timeout);                                                                            \
	X(get_daemon_info);                                                                        \
	X(get_connection_info);                                                                    \
	X(get_connection_values);                                                                  \
	X(lookup_connection_value);                                                                \
	X(suspend_connection);                                                                     \
	X(resume_connection);                                                                      \
	X(create_response_from_buffer);                                                            \
	X(create_response_from_fd64);                                                              \
	X(add_response_header);                                                                    \
	X(queue_response);                                                                         \
	X(destroy_response)

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define PP_HTTP_MEMBER(name) __typeof__(MHD_##name) *name

extern struct pp_http {
	PP_HTTP_FUNCTIONS(PP_HTTP_MEMBER);
} pp_http;

#define PP_HTTP_TEXT "text/plain; charset=utf-8"
#define PP_HTTP_HTML "text/html; charset=utf-8"

int pp_http_load(struct op_error *error);

/* NULL if the request has none. */
const char *pp_http_header(struct MHD_Connection *connection, const char *name);
const char *pp_http_argument(struct MHD_Connection *connection, const char *name);
unsigned pp_http_count_headers(struct MHD_Connection *connection, const char *name);

/* Each is the last answer on its connection. False if that must be closed without one. */
bool pp_http_send_text(struct MHD_Connection *connection, unsigned status, const char *type,
		       const char *text);
/* Takes over `fd`. */
bool pp_http_send_file(struct MHD_Connection *connection, const char *type, int fd);
