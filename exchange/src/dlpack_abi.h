// The binary interface of DLPack 1.1. The header that distributions ship (0.6 in Debian 12) lacks
// the versioned form, the read-only mark and several types.
#pragma once

#include <cstdint>

#include "quantmill/exchange/dlpack.h"

namespace quantmill::dlpack {

inline constexpr std::uint32_t kMajorVersion = 1;
inline constexpr std::uint32_t kMinorVersion = 1;

inline constexpr std::uint64_t kReadOnlyFlag = 1;
inline constexpr std::uint64_t kCopiedFlag = 2;

/// The kinds of memory that the CPU can read.
enum class Device : std::int32_t { kCpu = 1, kCudaPinned = 3, kRocmPinned = 11 };

enum class Code : std::uint8_t {
  kSigned = 0,
  kUnsigned = 1,
  kFloat = 2,
  kBfloat = 4,
  kComplex = 5,
  kBool = 6,
  kE4m3Finite = 10,
  kE4m3UnsignedZero = 11,
  kE5m2 = 12,
  kE5m2UnsignedZero = 13,
  kE8m0 = 14,
};

struct Array {
  void* data;
  Device device;
  std::int32_t device_number;
  std::int32_t rank;
  Code code;
  std::uint8_t bits;
  std::uint16_t lanes;
  std::int64_t* shape;
  std::int64_t* strides;  ///< In elements. Null for row-major order.
  std::uint64_t byte_offset;
};

struct Unversioned {
  using Official = DLManagedTensor;

  Array array;
  void* context;
  void (*deleter)(Official*);
};

struct Versioned {
  using Official = DLManagedTensorVersioned;

  std::uint32_t major;
  std::uint32_t minor;
  void* context;
  void (*deleter)(Official*);
  std::uint64_t flags;
  Array array;
};

}  // namespace quantmill::dlpack
