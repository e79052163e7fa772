// SPDX-License-Identifier: GPL-2.0-or-later
/* Everyday C++: templates, virtual calls, lambdas and an exception. */
#include <algorithm>
#include <cstdio>
#include <map>
#include <memory>
#include <vector>

namespace shapes
{
struct shape {
	virtual ~shape() = default;
	virtual int area() const = 0;
};

struct square : shape {
	explicit square(int length) : side(length)
	{
	}

	int area() const override
	{
		if (side == 3)
			throw side; // NOLINT(cert-err09-cpp,cert-err61-cpp,misc-throw-by-value-catch-by-reference)
		return side * side;
	}

      private:
	int side;
};
} // namespace shapes

int main()
{
	std::vector<std::unique_ptr<shapes::shape>> all;
	std::map<int, int> seen;
	std::vector<int> areas;

	for (int i = 0; i < 20; i++)
		// NOLINTNEXTLINE(performance-inefficient-vector-operation): it is to grow
		all.push_back(std::make_unique<shapes::square>(i * 7 % 11));
	for (const auto &each : all) {
		try {
			areas.push_back(each->area());
		} catch (int side) {
			seen[side]++;
		}
	}
	std::sort(areas.begin(), areas.end(), [](int a, int b) { return a > b; });
	printf("%d %d\n", areas[0], seen[3]);
	return 0;
}
