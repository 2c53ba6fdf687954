// Functions whose names a probe must tell apart. It prints "ready", and calls them at the first line of its input.
#include <cstdio>

#define FRAME __attribute__((noipa))

namespace shop {
FRAME void pay(int) {}
FRAME void pay(double) {}
FRAME void payroll(int) {}

template <typename A, typename B> struct Cart {
	static FRAME void add() {}
};
} // namespace shop

int main()
{
	std::puts("ready");
	std::fflush(stdout);
	std::getchar();
	shop::pay(1);
	for (int i = 0; i < 2; i++)
		shop::pay(1.0);
	for (int i = 0; i < 4; i++)
		shop::payroll(1);
	for (int i = 0; i < 8; i++)
		shop::Cart<int, long>::add();
}
