// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/serve/door.h"

#include <arpa/inet.h>
#include <string.h>

#include "libop/base/file.h"

#define LETTERS_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
#define MAKE_TOKEN "(umask 077; head -c 24 /dev/urandom | base64 >FILE)"

enum {
	HOST_SIZE = 256
};

struct place {
	char host[HOST_SIZE];
	const char *port; /* NULL without a colon */
	bool bracketed;
};

/* HOST, HOST:PORT, [HOST] or [HOST]:PORT. */
static bool split(const char *text, struct place *place)
{
	place->bracketed = *text == '[';
	text += place->bracketed;
	size_t length = strcspn(text, place->bracketed ? "]" : ":");
	const char *rest = text + length;

	if (length >= sizeof(place->host) || (place->bracketed && *rest++ != ']'))
		return false;
	memcpy(place->host, text, length);
	place->host[length] = '\0';
	place->port = *rest ? rest + 1 : NULL;
	return !*rest || (*rest == ':' && !rest[1 + strspn(rest + 1, "0123456789")]);
}

static int find_address(struct pp_door *door, const char *text, struct op_error *error)
{
	OP_GUARD(op_net_addresses_free) struct op_net_addresses found = { 0 };
	struct place place = { .port = text };
	uint64_t port;

	if ((strchr(text, ':') && !split(text, &place)) || !place.port ||
	    !op_parse_number(place.port, UINT16_MAX, &port))
		return op_fail(error, EINVAL,
			       "--serve takes PORT, ADDRESS:PORT or [IPv6]:PORT, with a port up to "
			       "65535, not \"%.300s\"",
			       text);
	if (op_net_resolve(&found, *place.host ? place.host : "127.0.0.1", error))
		return -1;
	if (!found.len)
		return op_fail(error, EINVAL, "\"%s\" has no IP address", place.host);
	door->address = op_net_with_port(*found.at, (uint16_t)port);
	return *place.host && op_list_add(&door->hosts, place.host) ? op_fail_memory(error) : 0;
}

static int set_token(struct pp_door *door, const char *text, size_t size, const char *origin,
		     struct op_error *error)
{
	while (size && (text[size - 1] == '\n' || text[size - 1] == '\r'))
		size--;
	if (size < PP_MIN_TOKEN || size > PP_MAX_TOKEN ||
	    strspn(text, LETTERS_AND_DIGITS "-._~+/=") != size)
		return op_fail(error, EINVAL,
			       "%s must hold a token of %d to %d letters, digits or -._~+/=. This "
			       "makes one: " MAKE_TOKEN,
			       origin, PP_MIN_TOKEN, PP_MAX_TOKEN);
	memcpy(door->token, text, size);
	return 0;
}

static int read_token(struct pp_door *door, const char *path, struct op_error *error)
{
	op_auto_close int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	op_auto_buf struct op_buf text = { 0 };
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || op_read_rest(fd, 4096, &text))
		return op_fail_errno(error, "cannot read the token in %s", path);
	if (status.st_mode & (S_IROTH | S_IWOTH))
		op_warn("warning: %s is open to every user; close it with `chmod o-rw`.", path);
	const char *token = op_buf_text(&text);

	return text.failed ? op_fail_memory(error) : set_token(door, token, text.len, path, error);
}

static int add_hosts(struct pp_door *door, const struct op_list *names, struct op_error *error)
{
	char own[HOST_SIZE] = "";

	op_vec_each(name, names) {
		if ((*name)[strspn(*name, LETTERS_AND_DIGITS "-._")])
			return op_fail(error, EINVAL,
				       "--allow-host takes whole names without a port, not \"%s\"",
				       *name);
		if (op_list_add(&door->hosts, *name))
			return op_fail_memory(error);
	}
	/* Others may control what this name resolves to, so it needs the token behind it. */
	if (*door->token && !gethostname(own, sizeof(own) - 1) && op_list_add(&door->hosts, own))
		return op_fail_memory(error);
	return op_list_add(&door->hosts, "localhost") ? op_fail_memory(error) : 0;
}

int pp_door_init(struct pp_door *door, const struct pp_door_options *options,
		 struct op_error *error)
{
	const char *given = getenv(PP_TOKEN_VARIABLE);

	if (find_address(door, options->address, error))
		return -1;
	if (options->token_file
		    ? read_token(door, options->token_file, error)
		    : given && set_token(door, given, strlen(given), PP_TOKEN_VARIABLE, error))
		return -1;
	if (!*door->token && !op_net_is_loopback(&door->address))
		return op_fail(error, EACCES,
			       "%s is beyond loopback, so it needs a token: give --token-file=FILE "
			       "or set " PP_TOKEN_VARIABLE ". This makes one: " MAKE_TOKEN,
			       op_net_host_name(&door->address).text);
	return add_hosts(door, &options->hosts, error);
}

void pp_door_free(struct pp_door *door)
{
	op_list_free(&door->hosts);
}

void pp_door_options_free(struct pp_door_options *options)
{
	free(options->address);
	free(options->token_file);
	op_list_free(&options->hosts);
}

/* A page that rebinds its DNS name to this machine still sends that name, and never a number. */
bool pp_door_knows_host(const struct pp_door *door, const char *header)
{
	struct in6_addr number;
	struct place place;

	if (!header || !split(header, &place) || !*place.host)
		return false;
	if (place.bracketed) {
		place.host[strcspn(place.host, "%")] = '\0';
		return inet_pton(AF_INET6, place.host, &number) == 1;
	}
	op_vec_each(name, &door->hosts)
		if (strcasecmp(*name, place.host) == 0)
			return true;
	return inet_pton(AF_INET, place.host, &number) == 1;
}

/* Its time depends on nothing but the length of what the client sent. */
static bool is_token(const struct pp_door *door, const char *text)
{
	char padded[sizeof(door->token)] = "";
	volatile unsigned difference = !op_copy_text(padded, sizeof(padded), text);

	for (size_t i = 0; i < sizeof(padded); i++)
		difference |= (unsigned char)(padded[i] ^ door->token[i]);
	return !difference;
}

/* False unless it is base64, of a text that fits. */
static bool decode(const char *text, char *into, size_t size)
{
	static const char digits[] = LETTERS_AND_DIGITS "+/";
	size_t count = strspn(text, digits), used = 0;
	unsigned bits = 0, held = 0;

	if (text[count + strspn(text + count, "=")] || count * 3 / 4 >= size)
		return false;
	for (size_t i = 0; i < count; i++) {
		bits = (bits & 0xff) << 6 | (unsigned)(strchr(digits, text[i]) - digits);
		held += 6;
		if (held >= 8) {
			held -= 8;
			into[used++] = (char)(bits >> held);
		}
	}
	into[used] = '\0';
	return strlen(into) == used;
}

static const char *credentials(const char *header, const char *scheme)
{
	size_t length = strlen(scheme);

	if (!header || strncasecmp(header, scheme, length) != 0 || header[length] != ' ')
		return NULL;
	return header + length + strspn(header + length, " ");
}

/* Neither a browser nor pprof can send a bearer token, so it also serves as a password. */
bool pp_door_admits(const struct pp_door *door, const char *header)
{
	const char *bearer = credentials(header, "Bearer"), *basic = credentials(header, "Basic");
	char pair[2 * PP_MAX_TOKEN];

	if (!*door->token)
		return true;
	if (bearer)
		return is_token(door, bearer);
	const char *colon = basic && decode(basic, pair, sizeof(pair)) ? strchr(pair, ':') : NULL;

	return colon && is_token(door, colon + 1);
}
