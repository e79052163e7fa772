// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Makes good and malformed requests of the module, in a guest with two CPUs. It prints each answer
 * that is not the expected one, and fails if there was any.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "kernel/abi/oprofile.h"

#define PAGE 4096
#define RING (4 * PAGE)
#define MAPPING (PAGE + RING)
#define BOTH_MODES (OPROFILE_IN_KERNEL | OPROFILE_IN_USER)
#define SHORTEST_PERIOD (1000000000 / OPROFILE_MAX_RATE)

static const struct oprofile_event timer = { OPROFILE_TIMER, BOTH_MODES, .period = 1000000 };
static const struct oprofile_event nmi = { OPROFILE_NMI_TIMER, BOTH_MODES, .period = 1000000 };
static const struct oprofile_event cycles = { OPROFILE_COUNTER, BOTH_MODES, PERF_TYPE_HARDWARE,
					      PERF_COUNT_HW_CPU_CYCLES, 1000000 };
static struct oprofile_info info;
static int checks, failures;

static void check(bool holds, const char *what)
{
	checks++;
	if (!holds) {
		failures++;
		printf("not true: %s\n", what);
	}
}

static void expect(int expected, long result, const char *what)
{
	int found = result == -1 ? errno : 0;

	checks++;
	if (found != expected) {
		failures++;
		printf("%s: \"%s\", not \"%s\"\n", what, strerror(found), strerror(expected));
	}
}

#define CHECK(condition) check(condition, #condition)
#define EXPECT(error, call) expect(error, (long)(call), #call)

static int open_device(void)
{
	int device = open(OPROFILE_DEVICE, O_RDWR);

	if (device < 0) {
		perror(OPROFILE_DEVICE);
		exit(1);
	}
	return device;
}

static struct oprofile_setup setup_of(struct oprofile_event event)
{
	return (struct oprofile_setup){ OPROFILE_ABI_VERSION, RING, RING / 8, 0, 1, { event } };
}

static int open_session(struct oprofile_event event)
{
	struct oprofile_setup setup = setup_of(event);
	int device = open_device();

	EXPECT(0, ioctl(device, OPROFILE_SETUP, &setup));
	return device;
}

static void try_setup(int expected, const struct oprofile_setup *setup, const char *what)
{
	int device = open_device();

	expect(expected, ioctl(device, OPROFILE_SETUP, setup), what);
	close(device);
}

/* Tries a good setup of the event, after the given changes to `s`. */
#define SETUP(error, event, ...)                                                                   \
	do {                                                                                       \
		struct oprofile_setup s = setup_of(event);                                         \
		__VA_ARGS__;                                                                       \
		try_setup(error, &s, #event ": " #__VA_ARGS__);                                    \
	} while (0)

static void repeat_event(struct oprofile_setup *setup, int count)
{
	setup->event_count = count;
	for (int i = 1; i < count; i++)
		setup->events[i] = setup->events[0];
}

static void test_sizes(void)
{
	SETUP(EPROTO, timer, s.abi_version = 0);
	SETUP(EPROTO, timer, s.abi_version++);
	SETUP(EINVAL, timer, s.ring_size = 0);
	SETUP(EINVAL, timer, s.ring_size = 3 * PAGE);
	SETUP(ERANGE, timer, s.ring_size = PAGE / 2);
	SETUP(0, timer, s.ring_size = PAGE);
	SETUP(0, timer, s.ring_size = OPROFILE_MAX_RING);
	SETUP(ERANGE, timer, s.ring_size = 2 * OPROFILE_MAX_RING);
	SETUP(ERANGE, timer, s.ring_size = 1U << 31);
	SETUP(EINVAL, timer, s.watermark = 0);
	SETUP(0, timer, s.watermark = RING);
	SETUP(EINVAL, timer, s.watermark = RING + 1);
	SETUP(0, timer, s.stack_depth = OPROFILE_MAX_DEPTH);
	SETUP(ERANGE, timer, s.stack_depth = OPROFILE_MAX_DEPTH + 1);
	SETUP(EINVAL, timer, s.event_count = 0);
	SETUP(0, timer, repeat_event(&s, OPROFILE_MAX_EVENTS));
	SETUP(EINVAL, timer, repeat_event(&s, OPROFILE_MAX_EVENTS), s.event_count++);
	SETUP(EINVAL, timer, s.event_count = UINT16_MAX);
	SETUP(EINVAL, timer, s.events[OPROFILE_MAX_EVENTS - 1].period = 1);
}

static void test_events(void)
{
	SETUP(EINVAL, timer, s.events[0].kind = 0);
	SETUP(EINVAL, timer, s.events[0].kind = OPROFILE_COUNTER + 1);
	SETUP(EINVAL, timer, s.events[0].modes = 0);
	SETUP(EINVAL, timer, s.events[0].modes |= 4);
	SETUP(EINVAL, timer, s.events[0].perf_type = 1);
	SETUP(EINVAL, timer, s.events[0].perf_config = 1);
	SETUP(ERANGE, timer, s.events[0].period = 0);
	SETUP(ERANGE, timer, s.events[0].period = SHORTEST_PERIOD - 1);
	SETUP(0, timer, s.events[0].period = SHORTEST_PERIOD);
	SETUP(ERANGE, timer, s.events[0].period = SHORTEST_PERIOD, repeat_event(&s, 2));
	SETUP(0, timer, s.events[0].period = OPROFILE_MAX_PERIOD);
	SETUP(ERANGE, timer, s.events[0].period = OPROFILE_MAX_PERIOD + 1);

	SETUP(info.features & OPROFILE_HAS_NMI ? 0 : EOPNOTSUPP, nmi, s.stack_depth = 1);
	SETUP(EINVAL, nmi, repeat_event(&s, 2));

	SETUP(info.features & OPROFILE_HAS_COUNTERS ? 0 : EOPNOTSUPP, cycles,
	      s.events[0].period = OPROFILE_MIN_COUNT);
	SETUP(ERANGE, cycles, s.events[0].period = OPROFILE_MIN_COUNT - 1);
	SETUP(EINVAL, cycles, s.events[0].perf_type = PERF_TYPE_SOFTWARE);
	SETUP(EINVAL, cycles, s.events[0].perf_type = PERF_TYPE_TRACEPOINT);
	SETUP(EINVAL, cycles, s.events[0].perf_type = PERF_TYPE_BREAKPOINT);
}

static void test_order_and_pointers(void)
{
	char *pages = mmap(NULL, 2 * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct oprofile_setup setup = setup_of(timer);
	int device = open_device();

	EXPECT(0, mprotect(pages + PAGE, PAGE, PROT_NONE));
	memcpy(pages + PAGE - 16, &setup, 16);
	EXPECT(EFAULT, ioctl(device, OPROFILE_SETUP, pages + PAGE - 16));
	EXPECT(EFAULT, ioctl(device, OPROFILE_SETUP, NULL));
	EXPECT(EFAULT, ioctl(device, OPROFILE_INFO, NULL));
	EXPECT(EPROTO, ioctl(device, _IOW('o', _IOC_NR(OPROFILE_SETUP), __u64), &setup));
	EXPECT(ENOTTY, ioctl(device, _IO('o', 0xff), 0));
	EXPECT(EINVAL, read(device, pages, 1));
	EXPECT(EINVAL, write(device, pages, 1));

	EXPECT(EINVAL, ioctl(device, OPROFILE_START, 0));
	EXPECT(0, ioctl(device, OPROFILE_STOP, 0));
	EXPECT(0, ioctl(device, OPROFILE_SETUP, &setup));
	EXPECT(EALREADY, ioctl(device, OPROFILE_SETUP, &setup));
	EXPECT(EINVAL, ioctl(device, OPROFILE_START, 1));
	EXPECT(0, ioctl(device, OPROFILE_START, 0));
	EXPECT(EALREADY, ioctl(device, OPROFILE_START, 0));
	EXPECT(EINVAL, ioctl(device, OPROFILE_STOP, 1));
	EXPECT(0, ioctl(device, OPROFILE_STOP, 0));
	EXPECT(0, ioctl(device, OPROFILE_STOP, 0));
	EXPECT(0, ioctl(device, OPROFILE_START, 0));
	close(device);
}

static void test_sharing(void)
{
	int devices[OPROFILE_MAX_SESSIONS];

	for (int i = 0; i < OPROFILE_MAX_SESSIONS; i++)
		devices[i] = open_session(timer);
	SETUP(EUSERS, timer, s.stack_depth = 1);
	for (int i = 0; i < OPROFILE_MAX_SESSIONS; i++)
		close(devices[i]);
	if (info.features & OPROFILE_HAS_NMI) {
		devices[0] = open_session(nmi);
		SETUP(EBUSY, nmi, s.stack_depth = 1);
		close(devices[0]);
		SETUP(0, nmi, s.stack_depth = 1);
	}
}

static void test_a_failed_start(void)
{
	struct oprofile_setup setup = setup_of(timer);
	int device;

	if (!(info.features & OPROFILE_HAS_COUNTERS))
		return;
	setup.events[setup.event_count++] = cycles;
	setup.events[setup.event_count] = cycles;
	setup.events[setup.event_count++].perf_config = PERF_COUNT_HW_MAX;
	device = open_device();
	EXPECT(0, ioctl(device, OPROFILE_SETUP, &setup));
	CHECK(ioctl(device, OPROFILE_START, 0) == -1);
	CHECK(ioctl(device, OPROFILE_START, 0) == -1 && errno != EALREADY);
	close(device);
}

static void *map(int device, size_t length, off_t offset)
{
	return mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, device, offset);
}

static void test_mappings(void)
{
	int device = open_device();
	void *ring;

	EXPECT(ENODEV, map(device, MAPPING, 0));
	close(device);
	device = open_session(timer);
	EXPECT(ENODEV, map(device, MAPPING, 0));
	EXPECT(0, ioctl(device, OPROFILE_START, 0));
	EXPECT(EINVAL, map(device, PAGE, 0));
	EXPECT(EINVAL, map(device, MAPPING + PAGE, 0));
	EXPECT(EINVAL, map(device, MAPPING, PAGE));
	EXPECT(ENODEV, map(device, MAPPING, 2 * MAPPING));
	EXPECT(ENODEV, map(device, MAPPING, (off_t)MAPPING << 32));
	EXPECT(EINVAL, mmap(NULL, MAPPING, PROT_READ, MAP_PRIVATE, device, 0));
	CHECK(mmap(NULL, MAPPING, PROT_READ | PROT_EXEC, MAP_SHARED, device, 0) == MAP_FAILED);
	EXPECT(0, ring = map(device, MAPPING, MAPPING));
	EXPECT(EFAULT, mremap(ring, MAPPING, 2 * MAPPING, MREMAP_MAYMOVE));

	/* The mapping alone holds the module. */
	close(device);
	EXPECT(EWOULDBLOCK, syscall(SYS_delete_module, OPROFILE_NAME, O_NONBLOCK));
	munmap(ring, MAPPING);
}

/* Whether the number changes within ten seconds. */
static bool changes(const volatile __u64 *number)
{
	__u64 before = *number;

	for (int i = 0; i < 5000 && *number == before; i++)
		usleep(2000);
	return *number != before;
}

static void test_a_scribbled_header(void)
{
	int device = open_session(timer);
	struct pollfd readable = { device, POLLIN, 0 };
	volatile struct oprofile_ring_header *header;
	__u64 head;
	void *ring;

	EXPECT(0, ioctl(device, OPROFILE_START, 0));
	header = ring = map(device, MAPPING, 0);
	CHECK(poll(&readable, 1, 10000) == 1);
	for (int round = 0; round < 100; round++) {
		for (size_t i = 0; i < sizeof(*header); i++)
			((volatile char *)header)[i] = (char)mrand48();
		usleep(1000);
	}

	/* The module's own counts come back, and a tail beyond the head only loses samples. */
	EXPECT(0, ioctl(device, OPROFILE_STOP, 0));
	header->tail = 1ULL << 62;
	EXPECT(0, ioctl(device, OPROFILE_START, 0));
	CHECK(changes(&header->lost) && changes(&header->lost));
	head = header->head;
	CHECK(head <= RING && head % sizeof(struct oprofile_sample) == 0);
	header->tail = head;
	CHECK(changes(&header->head));

	EXPECT(0, ioctl(device, OPROFILE_STOP, 0));
	header->tail = head = header->head;
	usleep(50000);
	CHECK(header->head == head);
	munmap(ring, MAPPING);
	close(device);
}

/* Good setups with a few bits flipped: those that the module accepts must also run. */
static void test_random_setups(void)
{
	const struct oprofile_event events[] = { timer, timer, nmi, cycles };
	int accepted = 0;

	for (int round = 0; round < 400; round++) {
		struct oprofile_setup setup = setup_of(events[lrand48() % 4]);
		int device = open_device();
		size_t used;

		repeat_event(&setup, 1 + (int)(lrand48() % 2));
		used = (char *)&setup.events[setup.event_count] - (char *)&setup;
		for (long flips = 1 + lrand48() % 3; flips > 0; flips--)
			((unsigned char *)&setup)[lrand48() % used] ^= 1U << lrand48() % 8;
		if (ioctl(device, OPROFILE_SETUP, &setup)) {
			CHECK(errno == EINVAL || errno == ERANGE || errno == EPROTO ||
			      errno == EOPNOTSUPP);
		} else if (!ioctl(device, OPROFILE_START, 0)) {
			accepted++;
			usleep(3000);
		}
		close(device);
	}
	CHECK(accepted >= 10);
}

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* At a rate that an emulator cannot keep up, each tick is still a sample, lost or missed. */
static void test_the_count_of_ticks(void)
{
	struct oprofile_event fast = { OPROFILE_TIMER, BOTH_MODES, .period = SHORTEST_PERIOD };
	int device = open_session(fast);
	const struct oprofile_ring_header *header;
	double before = seconds(), ticks;

	EXPECT(0, ioctl(device, OPROFILE_START, 0));
	usleep(500000);
	EXPECT(0, ioctl(device, OPROFILE_STOP, 0));
	header = map(device, MAPPING, 0);
	ticks = (double)(header->lost + header->missed) +
		(double)RING / sizeof(struct oprofile_sample);
	CHECK(header->head == RING - RING % sizeof(struct oprofile_sample) && header->missed > 0);
	CHECK(ticks > 0.4 * OPROFILE_MAX_RATE);
	CHECK(ticks < 1.02 * (seconds() - before) * OPROFILE_MAX_RATE);
	munmap((void *)header, MAPPING);
	close(device);
}

/* The machine must live through the dearest ticks at the highest rate. */
static void test_the_highest_rate(void)
{
	struct oprofile_setup setup = setup_of(info.features & OPROFILE_HAS_NMI ? nmi : timer);
	int device = open_device();

	setup.events[setup.event_count++] = timer;
	setup.events[0].period = setup.events[1].period = 2 * SHORTEST_PERIOD;
	setup.stack_depth = OPROFILE_MAX_DEPTH;
	EXPECT(0, ioctl(device, OPROFILE_SETUP, &setup));
	EXPECT(0, ioctl(device, OPROFILE_START, 0));
	usleep(100000);
	close(device);
}

int main(void)
{
	int device = open_device();

	srand48(1); /* NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must repeat */
	EXPECT(0, ioctl(device, OPROFILE_INFO, &info));
	CHECK(info.abi_version == OPROFILE_ABI_VERSION);
	close(device);
	test_sizes();
	test_events();
	test_order_and_pointers();
	test_sharing();
	test_a_failed_start();
	test_mappings();
	test_a_scribbled_header();
	test_random_setups();
	test_the_count_of_ticks();
	test_the_highest_rate();
	printf("%d checks, %d failed\n", checks, failures);
	return failures != 0;
}
