// What lets a run trust the partial files of an earlier one.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "quantmill/tools/plan.h"

namespace quantmill {

using Fingerprint = std::array<std::byte, 16>;

/// A hash of all that the output's bytes depend on: the state of the files that tensors and
/// importance come from, the headers, each tensor's job, and the build of this program. It is the
/// same on every host that sees those files.
Fingerprint fingerprint_of(const Plan& plan, const Output& output);

/// A hash that is never zero.
std::uint64_t checksum_of(std::span<const std::byte> bytes) noexcept;

}  // namespace quantmill
