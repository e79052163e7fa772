// SPDX-License-Identifier: GPL-2.0-or-later
/* The advice of ophelp --doctor, on made-up machines. */
#include "tests/unit/harness.h"
#include "utils/help/advice.h"

#define PARANOID "sudo sysctl kernel.perf_event_paranoid="

static struct op_facts stock_debian(void)
{
	return (struct op_facts){
		.system.release = "6.1.0-9-amd64",
		.folder = "/opt/bin/",
		.user = 1000,
		.paranoid = 3,
		.mlock_kb = 516,
		.perf = { EACCES, EACCES, EACCES },
		.has_pmu = true,
		.counting = OP_UNTRIED,
		.sampling = OP_UNTRIED,
		.locking = OP_UNTRIED,
		.names = EPERM,
		.module = { .possible = true, .opening = OP_UNTRIED },
		.bpf = EPERM,
		.why_no_bpf.message = "it needs root",
		.tracefs = { true, true, EACCES, EACCES },
	};
}

static void expect(const struct op_facts *facts, enum op_topic topic, enum op_verdict verdict,
		   const char *cause, const char *command)
{
	struct op_finding finding;

	op_advise(facts, topic, &finding);
	assert_string_equal(finding.command, command);
	if (!strstr(finding.detail, cause))
		fail_msg("\"%s\" lacks \"%s\"", finding.detail, cause);
	assert_int_equal(finding.verdict, verdict);
	assert_non_null(finding.cost);
}

#define NO(topic, ...) expect(&facts, OP_TOPIC_##topic, OP_VERDICT_NO, __VA_ARGS__)
#define IS(verdict, topic, ...) expect(&facts, OP_TOPIC_##topic, OP_VERDICT_##verdict, __VA_ARGS__)

static void test_stock_debian(void **state)
{
	struct op_facts facts = stock_debian();

	(void)state;
	NO(USER_CODE, "paranoid is 3", PARANOID "2");
	NO(KERNEL_CODE, "paranoid is 3", PARANOID "1");
	NO(KERNEL_NAMES, "paranoid is 3", PARANOID "1");
	NO(MACHINE, "paranoid is 3", PARANOID "0");
	IS(UNKNOWN, COUNTERS, "without perf_event", "");
	IS(UNKNOWN, LOCKED_MEMORY, "without perf_event", "");
	NO(BPF, "needs root", "sudo /opt/bin/operf -g PROGRAM");
	IS(YES, PTRACE, "", "");
	facts.can.perfmon = true;
	NO(USER_CODE, "paranoid is 3", PARANOID "2");
	facts.paranoid = 2;
	NO(MACHINE, "security policy", "");
	strcpy(facts.folder, "/my tools/");
	NO(BPF, "", "sudo '/my tools/'operf -g PROGRAM");
}

static void test_no_setting_lifts_a_filter(void **state)
{
	struct op_facts facts = stock_debian();

	(void)state;
	facts.seccomp = true;
	NO(USER_CODE, "paranoid is 3", PARANOID "2");
	facts.perf[OP_PERF_USER] = facts.bpf = facts.trace_child = OP_FILTERED;
	NO(USER_CODE, "seccomp filter refuses perf_event_open; and kernel.perf_event_paranoid is 3",
	   "");
	NO(BPF, "seccomp filter refuses bpf", "");
	NO(PTRACE, "seccomp filter refuses ptrace", "");
	NO(TRACEFS, "may not read", "");
	facts.seccomp = false;
	NO(USER_CODE, "emulator or sandbox", "");
	facts.perf[OP_PERF_USER] = ENOSYS;
	NO(USER_CODE, "CONFIG_PERF_EVENTS", "");
}

static void test_root_in_a_container_is_sent_to_the_host(void **state)
{
	struct op_facts facts = stock_debian();
	struct op_finding finding;

	(void)state;
	facts.user = 0;
	facts.contained = facts.module.installed = true;
	NO(USER_CODE, "paranoid is 3", PARANOID "2");
	op_advise(&facts, OP_TOPIC_USER_CODE, &finding);
	assert_non_null(strstr(finding.hint, "on the host"));
	NO(BPF, "needs root", "");
	NO(MODULE, "not loaded", "");
	facts.bpf = EIO;
	NO(BPF, "user namespace", "");
}

static void test_kernel_names(void **state)
{
	struct op_facts facts = stock_debian();

	(void)state;
	facts.kptr_restrict = 1;
	NO(KERNEL_NAMES, "kptr_restrict is 1",
	   "sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1");
	facts.paranoid = 0;
	NO(KERNEL_NAMES, "kptr_restrict is 1", "sudo sysctl kernel.kptr_restrict=0");
	facts.user = 0;
	facts.can.syslog = true;
	NO(KERNEL_NAMES, "masked", "");
	facts.kptr_restrict = 2;
	NO(KERNEL_NAMES, "kptr_restrict is 2", "sysctl kernel.kptr_restrict=1");
}

static void test_counters_and_locked_memory(void **state)
{
	struct op_facts facts = stock_debian();

	(void)state;
	facts.has_pmu = false;
	NO(COUNTERS, "found none", "");
	facts.counting = 0;
	facts.sampling = EOPNOTSUPP;
	IS(PARTLY, COUNTERS, "cannot interrupt", "");
	facts.buffers_wanted = 1 << 20;
	facts.locking = ENOMEM;
	NO(LOCKED_MEMORY, "0 of 1024 KiB", "sudo sysctl kernel.perf_event_mlock_kb=1668");
	facts.locking = 0;
	facts.buffers_locked = 1 << 19;
	IS(PARTLY, LOCKED_MEMORY, "512 of 1024 KiB", "sudo sysctl kernel.perf_event_mlock_kb=1668");
	facts.buffers_locked = 1 << 20;
	IS(YES, LOCKED_MEMORY, "1024 KiB", "");
}

static void test_module(void **state)
{
	struct op_facts facts = stock_debian();

	(void)state;
	NO(MODULE, "not installed",
	   "sudo apt-get install linux-headers-6.1.0-9-amd64 && ./configure --with-kernel-support "
	   "&& make && sudo make install");
	facts.module.installed = true;
	NO(MODULE, "not loaded", "sudo /opt/bin/opcontrol --start");
	facts.user = 0;
	facts.can.module = true;
	NO(MODULE, "not loaded", "/opt/bin/opcontrol --init");
	facts.module.disabled = true;
	NO(MODULE, "modules_disabled", "");
	facts.module.loaded = true;
	facts.module.opening = ENOENT;
	NO(MODULE, "no /dev/oprofile", "");
	facts.module.opening = 0;
	NO(MODULE, "needs perf_event", "");
	facts.perf[OP_PERF_MACHINE] = 0;
	IS(YES, MODULE, "", "");
}

static void test_yama(void **state)
{
	struct op_facts facts = stock_debian();

	(void)state;
	facts.ptrace_scope = 1;
	facts.trace_other = EPERM;
	IS(YES, PTRACE, "", "");
	NO(ATTACH, "ptrace_scope is 1", "sudo sysctl kernel.yama.ptrace_scope=0");
	facts.ptrace_scope = 2;
	facts.trace_child = EPERM;
	NO(PTRACE, "ptrace_scope is 2", "sudo sysctl kernel.yama.ptrace_scope=1");
	facts.ptrace_scope = 3;
	NO(PTRACE, "ptrace_scope is 3", "");
	facts.ptrace_scope = OP_NO_SETTING;
	NO(PTRACE, "security policy", "");
	facts.traced = true;
	IS(UNKNOWN, PTRACE, "already tracing", "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_stock_debian),
		cmocka_unit_test(test_no_setting_lifts_a_filter),
		cmocka_unit_test(test_root_in_a_container_is_sent_to_the_host),
		cmocka_unit_test(test_kernel_names),
		cmocka_unit_test(test_counters_and_locked_memory),
		cmocka_unit_test(test_module),
		cmocka_unit_test(test_yama),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
