// SPDX-License-Identifier: GPL-2.0-or-later
#include "config.h"

#ifdef HAVE_MICROHTTPD

#include <dlfcn.h>
#include <string.h>
#include <sys/stat.h>

#include "libop/base/util.h"
#include "pp/serve/http.h"

#define LIBRARY "libmicrohttpd.so.12"

struct pp_http pp_http;

int pp_http_load(struct op_error *error)
{
	void *library = dlopen(LIBRARY, RTLD_NOW);
	bool whole = library;

#define FIND(name) whole = whole && (pp_http.name = dlsym(library, "MHD_" #name))
	PP_HTTP_FUNCTIONS(FIND);
	return whole ? 0
		     : op_fail(error, ENOSYS,
			       "--serve needs " LIBRARY
			       " (on Debian, apt-get install libmicrohttpd12): %s",
			       dlerror());
}

const char *pp_http_header(struct MHD_Connection *connection, const char *name)
{
	return pp_http.lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

const char *pp_http_argument(struct MHD_Connection *connection, const char *name)
{
	return pp_http.lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
}

struct count {
	const char *name;
	unsigned found;
};

static enum MHD_Result count_header(void *context, enum MHD_ValueKind kind, const char *name,
				    const char *value)
{
	struct count *count = context;

	(void)kind, (void)value;
	count->found += strcasecmp(name, count->name) == 0;
	return MHD_YES;
}

unsigned pp_http_count_headers(struct MHD_Connection *connection, const char *name)
{
	struct count count = { name, 0 };

	pp_http.get_connection_values(connection, MHD_HEADER_KIND, count_header, &count);
	return count.found;
}

static bool send_response(struct MHD_Connection *connection, unsigned status, const char *type,
			  struct MHD_Response *response)
{
	const struct {
		const char *name, *value;
		unsigned only_for;
	} headers[] = {
		{ "Content-Type", type, 0 },
		{ "Connection", "close", 0 },
		{ "Cache-Control", "no-store", 0 },
		{ "X-Content-Type-Options", "nosniff", 0 },
		{ "X-Frame-Options", "DENY", 0 },
		{ "X-Go-Pprof", "1", 0 }, /* pprof then shows the text of an error */
		{ "WWW-Authenticate", "Bearer realm=\"Oprism\"", MHD_HTTP_UNAUTHORIZED },
		{ "WWW-Authenticate", "Basic realm=\"Oprism\"", MHD_HTTP_UNAUTHORIZED },
		{ "Allow", "GET", MHD_HTTP_METHOD_NOT_ALLOWED },
	};
	bool good = response;

	for (size_t i = 0; good && i < OP_COUNT(headers); i++)
		if (!headers[i].only_for || headers[i].only_for == status)
			good = pp_http.add_response_header(response, headers[i].name,
							   headers[i].value);
	good = good && pp_http.queue_response(connection, status, response);
	if (response)
		pp_http.destroy_response(response);
	return good;
}

bool pp_http_send_text(struct MHD_Connection *connection, unsigned status, const char *type,
		       const char *text)
{
	return send_response(connection, status, type,
			     pp_http.create_response_from_buffer(strlen(text), (void *)text,
								 MHD_RESPMEM_MUST_COPY));
}

bool pp_http_send_file(struct MHD_Connection *connection, const char *type, int fd)
{
	struct stat status;
	struct MHD_Response *response =
		fstat(fd, &status)
			? NULL
			: pp_http.create_response_from_fd64((uint64_t)status.st_size, fd);

	if (!response)
		close(fd);
	return send_response(connection, MHD_HTTP_OK, type, response);
}

#endif
