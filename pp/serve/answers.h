// SPDX-License-Identifier: GPL-2.0-or-later
/* The bodies of answers. Those that load a profile are for workers: they change the service. */
#pragma once

#include "pp/serve/scrape.h"
#include "pp/serve/serve.h"

#define PP_DEFAULT_RANGE "10m"

enum {
	PP_RANGE_SIZE = 101
};

/* An idle time gives a profile without samples. */
int pp_answer_profile(const struct pp_service *service, const struct pp_scrape *scrape, FILE *out,
		      struct op_error *error);
/* `range` is "all", a length that ends with the last sample, or the FROM-TO of time:. */
int pp_answer_page(const struct pp_service *service, const char *range, FILE *out,
		   struct op_error *error);
int pp_check_range(const char *range, struct op_error *error);
/* A page that tells what went wrong, and offers another range. */
void pp_print_failure_page(struct op_buf *page, const char *range, const char *message);
