// SPDX-License-Identifier: GPL-2.0-or-later
// Throws and catches through templates and a virtual call. Usage: thrower MICROSECONDS
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "spin.h"

struct Task {
	virtual void run(int turn) = 0;
};

template <int Depth> __attribute__((noinline)) void nest(int turn)
{
	std::string text(40, 'x');

	if constexpr (Depth == 0)
		throw std::runtime_error(text + std::to_string(turn));
	else
		nest<Depth - 1>(turn);
}

struct Failing : Task {
	__attribute__((noinline)) void run(int turn) override
	{
		try {
			nest<3>(turn);
		} catch (const std::exception &) {
		}
	}
};

int main(int, char **argv)
{
	Failing failing;
	Task *volatile task = &failing;

	for (long end = cpu_microseconds() + std::atol(argv[1]); cpu_microseconds() < end;)
		for (int turn = 0; turn < 100; turn++)
			task->run(turn);
}
