// SPDX-License-Identifier: GPL-2.0-or-later
/* The limits of the process that makes one of the server's answers. */
#include "tests/unit/harness.h"

#include <signal.h>
#include <sys/mman.h>

#include "libop/base/clock.h"
#include "pp/serve/worker.h"

static struct op_error outcome(pp_work_fn *work, uint64_t amount)
{
	struct pp_worker worker = { .output = -1 };
	struct op_error error = { 0 };

	assert_int_equal(pp_worker_start(&worker, work, &amount, &error), 0);
	while (!pp_worker_poll(&worker, &error))
		op_sleep(OP_MILLISECOND);
	pp_worker_free(&worker);
	return error;
}

static int write_bytes(void *size, FILE *out, struct op_error *error)
{
	(void)error;
	fseek(out, (long)*(uint64_t *)size - 1, SEEK_SET);
	fputc('x', out);
	return 0;
}

TEST(an_answer_has_a_largest_size)
{
	struct op_error error = outcome(write_bytes, (PP_MAX_ANSWER_MB << 20) + 1);

	assert_int_equal(error.code, EFBIG);
	assert_non_null(strstr(error.message, "ask for a shorter time"));
	assert_int_equal(outcome(write_bytes, PP_MAX_ANSWER_MB << 20).code, 0);
}

static int take_megabytes(void *count, FILE *out, struct op_error *error)
{
	(void)out;
	return mmap(NULL, *(uint64_t *)count << 20, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) == MAP_FAILED
		       ? op_fail_memory(error)
		       : 0;
}

TEST(its_memory_is_bounded)
{
	assert_int_equal(outcome(take_megabytes, 100).code, 0);
#ifndef __SANITIZE_ADDRESS__
	assert_int_equal(outcome(take_megabytes, PP_WORKER_MEMORY_MB).code, ENOMEM);
#endif
}

/* It brings the worker's own alarm forward. */
static int run_out_of_time(void *unused, FILE *out, struct op_error *error)
{
	unsigned left = alarm(0);

	(void)unused, (void)out, (void)error;
	return left && left <= PP_WORKER_SECONDS ? raise(SIGALRM) : 0;
}

TEST(its_time_is_bounded)
{
	assert_int_equal(outcome(run_out_of_time, 0).code, ETIMEDOUT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SCRATCH(an_answer_has_a_largest_size),
		IN_SCRATCH(its_memory_is_bounded),
		IN_SCRATCH(its_time_is_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
