// SPDX-License-Identifier: GPL-2.0-or-later
/* The conventions of C++. call_values.c explains the comments with arrows. */
#include <string>
#include <string_view>

#define KEPT __attribute__((noinline, weak))
#define OPEN __attribute__((noinline))
#define USE(value) __asm__ volatile("" : : "g"(value) : "memory")

static volatile int seven = 7;

namespace shop
{
enum class Size : unsigned char {
	small,
	large = 200
};

struct Empty {
	OPEN auto deduces_void(int value)
	{
		USE(this);
		USE(value);
	}
};

// NOLINTBEGIN(misc-non-private-member-variables-in-classes)
struct Plain {
	int value;
	static int count;
	explicit Plain(int start) : value(start)
	{
	}
	Plain(const Plain &) = default;
	~Plain() = default;
};

struct Owner {
	int value;
	~Owner()
	{
		USE(value);
	}
};

struct Holder {
	Owner owner;
};

struct Pinned {
	int value;
	Pinned &operator=(Pinned &&) = default;
};

struct Copied {
	int value;
	explicit Copied(int start) : value(start)
	{
	}
	Copied(const Copied &other, int more = 0) : value(other.value + more)
	{
	}
};

struct __attribute__((packed)) Straddling {
	char first[7];
	unsigned bits : 16;
};

struct Base {
	int base = 0;
};

struct Cart : virtual Base {
	explicit Cart(int start);
	int add(int count, Size size) const;
	static int twice(int count);
	int operator()(double factor) const;
	int total;
};
// NOLINTEND(misc-non-private-member-variables-in-classes)

KEPT Cart::Cart(int start) : total(start)
{
}

KEPT int Cart::add(int count, Size size) const
{
	return total + count + static_cast<int>(size);
}

KEPT int Cart::twice(int count)
{
	return 2 * count;
}

KEPT int Cart::operator()(double factor) const
{
	return static_cast<int>(total * factor);
}

// NOLINTBEGIN(performance-unnecessary-value-param)
KEPT std::string strings(std::string a, const std::string &b, const std::string *c, int d)
{
	return a + b + (c ? *c : "") + static_cast<char>(d);
}

KEPT int classes(Empty, Plain a, Owner b, Holder c, Pinned d, int e)
{
	return a.value + b.value + c.owner.value + d.value + e;
}

KEPT int disguised(Straddling a, int b, Copied c)
{
	return static_cast<int>(a.bits) + b + c.value;
}

KEPT int unused(std::string, int last)
{
	return last;
}
// NOLINTEND(performance-unnecessary-value-param)

KEPT Owner make(int value)
{
	return Owner{ value };
}

KEPT std::string_view view(std::string_view text, int skip)
{
	return text.substr(skip, 2);
}

KEPT int members(int (Cart::*method)(double) const, int Cart::*field, Cart &cart, int last)
{
	return (cart.*method)(1) + cart.*field + last;
}

template <class... Rest> OPEN long pack(int first, Rest... rest)
{
	USE(first);
	return (first + ... + static_cast<long>(rest));
}
} // namespace shop

// NOLINTNEXTLINE(cert-err58-cpp)
shop::Cart cart(3); // => shop::Cart::Cart(&cart, 3)

int main()
{
	using namespace shop;
	std::string second = "a string too long to be stored in place";
	auto lambda = [](int a, const char *b) OPEN {
		USE(b);
		return a + *b;
	};

	Empty().deduces_void(seven); // ~> shop::Empty::deduces_void(*, 7)
	disguised({}, 2, Copied(3)); // => shop::disguised({...}, 2, {...}) = 5
	cart.add(4, Size::large);    // => shop::Cart::add(&cart, 4, large) = 207
	Cart::twice(21);	     // => shop::Cart::twice(21) = 42
	cart(1.5);		     // => shop::Cart::operator()(&cart, 1.5) = 4
	// => shop::strings("x", "a string too long to be stored in place", NULL, 33) = "xa *ce!"
	strings("x", second, nullptr, '!');
	// => shop::classes({}, {1}, {...}, {...}, {...}, 5) = 12
	classes({}, Plain(1), { 2 }, { { 3 } }, { 1 }, 5);
	unused("x", 7);				  // ?> shop::unused("x", 7) = 7
	make(6);				  // => shop::make(6) = {...}
	view(std::string_view("abcdefgh", 5), 1); // => shop::view("abcde", 1) = "bc"
	// => shop::members({&*, 0}, 8, &cart, 9) = 15
	members(&Cart::operator(), &Cart::total, cart, 9);
	USE(pack(seven, seven + 0.5, seven + 1L)); // ~> shop::pack(7, 7.5, 8) = 22
	USE(lambda(seven, second.c_str() + 34));   // ~> main::$_0::operator()(*, 7, "place") = 119
	// => operator new(4) = 0x*
	int *number = new int;

	USE(number);
	delete number;
}
