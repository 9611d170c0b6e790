// Since GCC 13, <iostream> leaves it to libstdc++ to set up the standard streams, and refers to
// this symbol to say so. An older libstdc++ waits for an ios_base::Init.
#include <ios>

namespace std {
__attribute__((visibility("hidden"))) void ios_base_library_init() {}
}  // namespace std

namespace {
__attribute__((init_priority(101))) std::ios_base::Init streams;
}
