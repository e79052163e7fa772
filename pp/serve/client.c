// SPDX-License-Identifier: GPL-2.0-or-later
#include "config.h"

#ifdef HAVE_MICROHTTPD

#include <string.h>

#include "libop/base/clock.h"
#include "libop/base/map.h"
#include "pp/serve/client.h"
#include "pp/serve/http.h"

#define PROFILE_PATH "/debug/pprof/profile"
#define TIME_TO_ASK (5 * OP_SECOND)
#define TIME_TO_RECEIVE (300 * OP_SECOND)

enum {
	DEFAULT_SECONDS = 30, /* as in Go */
	MAX_SECONDS = 600
};

/* Each has its own limits, so that readers of the report cannot starve the scrapers. */
static const struct {
	unsigned requests, workers;
} limits[] = { [PP_WISH_PROFILE] = { 16, 2 }, [PP_WISH_PAGE] = { 4, 1 } };

static void enter(struct pp_client *client, enum pp_stage stage)
{
	bool was_suspended = pp_client_is_suspended(client);

	client->stage = stage;
	client->since = op_now();
	if (pp_client_is_suspended(client) != was_suspended)
		(was_suspended ? pp_http.resume_connection
			       : pp_http.suspend_connection)(client->connection);
}

static bool refuse(struct pp_client *client, unsigned status, const char *message)
{
	op_auto_buf struct op_buf text = { 0 };
	bool page = client->wish == PP_WISH_PAGE;

	if (page)
		pp_print_failure_page(&text, client->range, message);
	else
		op_buf_printf(&text, "%s\n", message);
	client->wish = PP_WISH_NONE;
	enter(client, PP_STAGE_SENDING);
	return pp_http_send_text(client->connection, status, page ? PP_HTTP_HTML : PP_HTTP_TEXT,
				 op_buf_text(&text));
}

static bool is_crowded(const struct pp_client *client)
{
	unsigned count = 0;

	for (size_t i = 0; i < PP_MAX_CLIENTS; i++)
		count += client->server->clients[i].wish == client->wish;
	return count > limits[client->wish].requests;
}

static bool admit(struct pp_client *client, enum pp_stage stage)
{
	if (is_crowded(client))
		return refuse(client, MHD_HTTP_TOO_MANY_REQUESTS,
			      "too many such requests are under way. Ask again later.");
	enter(client, stage);
	return true;
}

static uint64_t scraper_key(struct MHD_Connection *connection, uint64_t length)
{
	const union MHD_ConnectionInfo *info =
		pp_http.get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
	uint64_t key = op_hash_text(length, op_net_host_name((void *)info->client_addr).text);

	key = op_hash_text(key, pp_http_header(connection, "User-Agent") ?: "");
	return op_hash_text(key, pp_http_argument(connection, "scraper") ?: "") ?: 1;
}

static bool ask_profile(struct pp_client *client)
{
	const char *text = pp_http_argument(client->connection, "seconds");
	char *end = NULL;
	double seconds = text ? strtod(text, &end) : DEFAULT_SECONDS;

	if ((end && *end) || !(seconds >= 0.1 && seconds <= MAX_SECONDS))
		return refuse(client, MHD_HTTP_BAD_REQUEST,
			      "seconds takes a number from 0.1 to 600");
	uint64_t length = (uint64_t)(seconds * (double)OP_SECOND);

	client->wish = PP_WISH_PROFILE;
	pp_scrape_begin(&client->scrape, &client->server->scrapers,
			scraper_key(client->connection, length), length, op_now());
	return admit(client, PP_STAGE_WAITING);
}

static bool ask_page(struct pp_client *client)
{
	const char *range = pp_http_argument(client->connection, "time");

	client->wish = PP_WISH_PAGE;
	if (!op_copy_text(client->range, PP_RANGE_SIZE, range && *range ? range : PP_DEFAULT_RANGE))
		return refuse(client, MHD_HTTP_BAD_REQUEST, "time takes up to 100 characters");
	if (pp_check_range(client->range, &client->error))
		return refuse(client, MHD_HTTP_BAD_REQUEST, client->error.message);
	return admit(client, PP_STAGE_QUEUED);
}

/* Another site's page cannot read an answer, but could keep the workers busy. It may link here. */
static bool is_from_another_site(struct MHD_Connection *connection)
{
	const char *site = pp_http_header(connection, "Sec-Fetch-Site");
	const char *purpose = pp_http_header(connection, "Sec-Fetch-Dest");

	return site && op_ends_with(site, "-site") && strcmp(purpose ?: "", "document") != 0;
}

static bool ask(struct pp_client *client, const char *method, const char *path)
{
	struct MHD_Connection *connection = client->connection;
	const struct pp_door *door = &client->server->door;

	if (pp_http_count_headers(connection, "Host") != 1)
		return refuse(client, MHD_HTTP_BAD_REQUEST, "a request needs one Host header");
	if (!pp_door_knows_host(door, pp_http_header(connection, "Host")))
		return refuse(client, MHD_HTTP_FORBIDDEN,
			      "this server does not go by that name. Use its address, or start it "
			      "with --allow-host=NAME.");
	if (is_from_another_site(connection))
		return refuse(client, MHD_HTTP_FORBIDDEN, "other sites may only link here");
	if (!pp_door_admits(door, pp_http_header(connection, "Authorization")))
		return refuse(client, MHD_HTTP_UNAUTHORIZED,
			      "send the server's token, as a bearer token or as the password");
	if (strcmp(method, "GET") != 0)
		return refuse(client, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is served");
	if (pp_http_header(connection, "Transfer-Encoding") ||
	    strcmp(pp_http_header(connection, "Content-Length") ?: "0", "0") != 0)
		return refuse(client, MHD_HTTP_BAD_REQUEST, "a request may have no body");
	if (strcmp(path, PROFILE_PATH) == 0)
		return ask_profile(client);
	if (strcmp(path, "/") == 0)
		return ask_page(client);
	return refuse(client, MHD_HTTP_NOT_FOUND,
		      "there are only / and " PROFILE_PATH "?seconds=N");
}

static unsigned status_of(const struct pp_client *client)
{
	int code = client->error.code;

	if (client->wish == PP_WISH_PAGE && (code == ENOENT || code == PP_NO_MATCH))
		return MHD_HTTP_NOT_FOUND;
	return code == ENOENT || code == ESTALE || code == ETIMEDOUT
		       ? MHD_HTTP_SERVICE_UNAVAILABLE
		       : MHD_HTTP_INTERNAL_SERVER_ERROR;
}

/* Scrapers show no more of a failure than its status. */
static void log_scrape(const struct pp_client *client)
{
	uint64_t complaint = client->failed ? op_hash_text(0, client->error.message) : 0;

	if (complaint && complaint != client->server->complaint)
		op_warn("warning: a scrape failed: %s", client->error.message);
	else if (!complaint && client->server->complaint)
		op_warn("note: scrapes succeed again.");
	client->server->complaint = complaint;
}

static bool answer(struct pp_client *client)
{
	bool profile = client->wish == PP_WISH_PROFILE;

	if (profile)
		log_scrape(client);
	if (client->failed)
		return refuse(client, status_of(client), client->error.message);
	if (profile)
		pp_scrape_remember(&client->scrape, &client->server->scrapers, op_now());
	enter(client, PP_STAGE_SENDING);
	return pp_http_send_file(client->connection,
				 profile ? "application/octet-stream" : PP_HTTP_HTML,
				 op_take_fd(&client->worker.output));
}

bool pp_client_handle(struct pp_client *client, const char *method, const char *path)
{
	if (client->stage == PP_STAGE_ASKING)
		return ask(client, method, path);
	return client->stage == PP_STAGE_READY ? answer(client) : pp_client_is_suspended(client);
}

static int work(void *context, FILE *out, struct op_error *error)
{
	struct pp_client *client = context;
	const struct pp_service *service = client->server->service;

	explicit_bzero(client->server->door.token, sizeof(client->server->door.token));
	return client->wish == PP_WISH_PAGE
		       ? pp_answer_page(service, client->range, out, error)
		       : pp_answer_profile(service, &client->scrape, out, error);
}

static bool has_turn(const struct pp_client *client)
{
	unsigned ahead = 0;

	for (size_t i = 0; i < PP_MAX_CLIENTS; i++) {
		const struct pp_client *other = &client->server->clients[i];

		ahead += other->wish == client->wish &&
			 (other->stage == PP_STAGE_WORKING ||
			  (other->stage == PP_STAGE_QUEUED && other->since < client->since));
	}
	return ahead < limits[client->wish].workers;
}

/* Returns 1 if the stage is over, 0 if it is not, or -1. */
static int try_stage(struct pp_client *client)
{
	struct pp_server *server = client->server;

	if (client->stage == PP_STAGE_WAITING)
		return pp_scrape_step(&client->scrape, &server->scrapers, server->service->request,
				      op_now(), &client->error);
	if (client->stage == PP_STAGE_WORKING)
		return pp_worker_poll(&client->worker, &client->error);
	if (!has_turn(client))
		return 0;
	return pp_worker_start(&client->worker, work, client, &client->error) ?: 1;
}

void pp_client_step(struct pp_client *client)
{
	for (int over; pp_client_is_suspended(client) && (over = try_stage(client));) {
		client->failed = over < 0;
		enter(client, client->failed ? PP_STAGE_READY : client->stage + 1);
	}
	uint64_t spent = op_now() - client->since;

	if ((client->stage == PP_STAGE_ASKING && spent > TIME_TO_ASK) ||
	    (client->stage == PP_STAGE_SENDING && spent > TIME_TO_RECEIVE))
		pp_client_drop(client);
}

/* The socket is libmicrohttpd's to close, which it does on finding it shut. */
void pp_client_drop(struct pp_client *client)
{
	pp_worker_free(&client->worker);
	shutdown(client->socket, SHUT_RDWR);
	client->wish = PP_WISH_NONE;
	enter(client, PP_STAGE_DROPPED);
}

void pp_client_end(struct pp_client *client)
{
	pp_worker_free(&client->worker);
	client->wish = PP_WISH_NONE;
	client->stage = PP_STAGE_UNUSED;
}

#endif
