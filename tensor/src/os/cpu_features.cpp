#include "quantmill/os/cpu_features.h"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace quantmill {

bool has_arm_dot_product() noexcept {
#if defined(__aarch64__) && defined(__linux__)
  return (::getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#elif defined(__ARM_FEATURE_DOTPROD)
  return true;  // As on every Mac with an ARM processor.
#else
  return false;
#endif
}

}  // namespace quantmill
