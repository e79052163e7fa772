// SPDX-License-Identifier: GPL-2.0-or-later
#include "nest.h"

#ifdef __cplusplus
namespace space
{
template <typename Step> struct runner {
	__attribute__((noinline)) static unsigned run(Step step)
	{
		return step(sink) + innermost(sink);
	}
};
} // namespace space

/* The code of a local type is described inside a function that does not hold it. */
static unsigned local(unsigned rounds)
{
	struct hidden {
		__attribute__((noinline)) static unsigned method(unsigned value)
		{
			return middle(value);
		}
	};
	auto step = [rounds](unsigned value) { return hidden::method(value) + middle(rounds); };

	return space::runner<decltype(step)>::run(step);
}
#else
#define local(rounds) middle((rounds) + 1)
#endif

unsigned other(unsigned rounds)
{
	return from_header(rounds) * local(rounds) + middle(sink);
}
