// Internals that the archive's members call, without the handler variables that came with them.
#include <cstdlib>
#include <exception>

namespace __cxxabiv1 {

[[noreturn]] __attribute__((visibility("hidden"))) void __terminate(void (*handler)()) noexcept {
  try {
    handler();
  } catch (...) {
  }
  std::abort();
}

[[noreturn]] __attribute__((visibility("hidden"))) void __unexpected(void (*handler)()) {
  handler();
  std::terminate();
}

}  // namespace __cxxabiv1
