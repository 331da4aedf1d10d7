// Control of the thread's floating-point mode.
#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace quantmill {

/// While it lives, the thread rounds to nearest, keeps subnormals and traps nothing. A runner built
/// with fast-math flushes subnormals, which would change both decoded values and encoded bytes.
class StandardFloatMode {
 public:
  StandardFloatMode() noexcept : saved_(get()) {
    if (differs()) set(kStandard);
  }
  ~StandardFloatMode() {
    if (differs()) set(saved_);
  }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;

 private:
#if defined(__x86_64__)
  static constexpr std::uint64_t kStandard = 0x1F80;
  static constexpr std::uint64_t kFlags = 0x3F;
  static std::uint64_t get() noexcept { return _mm_getcsr(); }
  static void set(std::uint64_t mode) noexcept { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr std::uint64_t kStandard = 0;
  static constexpr std::uint64_t kFlags = 0;
  static std::uint64_t get() noexcept {
    std::uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void set(std::uint64_t mode) noexcept { asm volatile("msr fpcr, %0" ::"r"(mode)); }
#else
#error "The kernels need x86-64 or AArch64. QUANTMILL_LOADER_ONLY builds without them."
#endif

  bool differs() const noexcept { return (saved_ & ~kFlags) != kStandard; }

  std::uint64_t saved_;
};

}  // namespace quantmill
