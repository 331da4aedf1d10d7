// What a processor can do, where only the system may ask it.
#pragma once

namespace quantmill {

/// Whether this is a 64-bit ARM processor with the dot products of bytes.
bool has_arm_dot_product() noexcept;

}  // namespace quantmill
