#include "quantmill/exchange/dlpack.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "dlpack_abi.h"
#include "quantmill/tensor/cast.h"
#include "quantmill/tensor/mapping.h"
#include "wire.h"

namespace quantmill {
namespace {

using Strides = std::array<std::int64_t, Shape::kMaxRank>;

/// For a plain type.
dlpack::Code dlpack_code(DType type) noexcept {
  using enum DType;
  using dlpack::Code;
  if (type == I8 || type == I16 || type == I32 || type == I64) return Code::kSigned;
  if (type == U8 || type == U16 || type == U32 || type == U64) return Code::kUnsigned;
  if (type == BF16) return Code::kBfloat;
  if (type == Complex64 || type == Complex128) return Code::kComplex;
  if (type == Bool) return Code::kBool;
  if (type == F8_E4M3) return Code::kE4m3Finite;
  if (type == F8_E5M2) return Code::kE5m2;
  if (type == F8_E4M3FNUZ) return Code::kE4m3UnsignedZero;
  if (type == F8_E5M2FNUZ) return Code::kE5m2UnsignedZero;
  if (type == F8_E8M0) return Code::kE8m0;
  return Code::kFloat;
}

DType dlpack_type(const dlpack::Array& array) {
  for (const TypeInfo& info : kAllTypes) {
    if (is_plain(info.type) && dlpack_code(info.type) == array.code &&
        8 * info.block_bytes == array.bits && array.lanes == 1) {
      return info.type;
    }
  }
  throw Error(ErrorCode::kUnknownType,
              fmt::format("DLPack's type code {} with {} bits and {} lanes is not supported",
                          static_cast<int>(array.code), array.bits, array.lanes));
}

Strides row_major_strides(const Shape& shape) noexcept {
  Strides strides{};
  std::int64_t stride = 1;
  for (std::size_t axis = shape.rank(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= static_cast<std::int64_t>(shape[axis]);
  }
  return strides;
}

void require_copy_allowed(std::optional<bool> copy, std::string_view cause) {
  if (copy == false) {
    throw Error(ErrorCode::kRefused, fmt::format("a copy is needed, since {}", cause));
  }
}

/// Moves `tensor` to memory that the consumer may have, and returns DLPack's flags for it.
std::uint64_t prepare_export(Tensor& tensor, const DlpackOptions& options) {
  if (!is_plain(tensor.type())) {
    throw Error(ErrorCode::kUnknownType, fmt::format("DLPack cannot describe {}; decode it first",
                                                     type_name(tensor.type())));
  }
  if (options.copy != true && tensor.is_aligned()) {
    const Bytes& bytes = tensor.bytes();
    if (bytes.exclusive() || (options.share_writes && !bytes.read_only())) return 0;
    if (options.honours_read_only) return dlpack::kReadOnlyFlag;
    if (bytes.mapping() != nullptr) {
      if (std::optional<Bytes> own = bytes.mapping()->map_privately(bytes.span())) {
        tensor = Tensor(tensor.type(), tensor.shape(), std::move(*own));
        return dlpack::kReadOnlyFlag;
      }
    }
  }
  require_copy_allowed(options.copy, tensor.is_aligned() ? "the consumer may write to the memory"
                                                         : "the elements are not aligned");
  tensor = tensor.clone();
  return dlpack::kCopiedFlag;
}

/// A managed tensor with all that it points to.
template <class Managed>
struct Exported {
  Managed managed{};
  Tensor tensor;
  Strides shape{};
  Strides strides{};
};

template <class Managed>
Managed* hand_over(Tensor&& tensor) {
  auto* exported = new Exported<Managed>{.tensor = std::move(tensor)};
  const Shape& shape = exported->tensor.shape();
  const DType type = exported->tensor.type();
  std::ranges::copy(shape.dims(), exported->shape.begin());
  exported->strides = row_major_strides(shape);
  exported->managed.array = {.data = const_cast<std::byte*>(exported->tensor.bytes().data()),
                             .device = dlpack::Device::kCpu,
                             .device_number = 0,
                             .rank = static_cast<std::int32_t>(shape.rank()),
                             .code = dlpack_code(type),
                             .bits = static_cast<std::uint8_t>(8 * block_bytes(type)),
                             .lanes = 1,
                             .shape = exported->shape.data(),
                             .strides = exported->strides.data(),
                             .byte_offset = 0};
  exported->managed.context = exported;
  exported->managed.deleter = [](typename Managed::Official* done) {
    delete static_cast<Exported<Managed>*>(reinterpret_cast<Managed*>(done)->context);
  };
  return &exported->managed;
}

template <class Managed>
std::shared_ptr<Managed> take_over(Managed* managed) {
  if (managed == nullptr) throw Error(ErrorCode::kInvalidArgument, "the DLPack tensor is null");
  return {managed, [](Managed* done) {
            if (done->deleter != nullptr)
              done->deleter(reinterpret_cast<typename Managed::Official*>(done));
          }};
}

bool is_row_major(const dlpack::Array& array, const Shape& shape) noexcept {
  if (array.strides == nullptr || shape.elements() == 0) return true;
  const Strides expected = row_major_strides(shape);
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] > 1 && array.strides[axis] != expected[axis]) return false;
  }
  return true;
}

/// Copies the items along `axis` in row-major order, and returns the end of what it wrote.
std::byte* gather(const dlpack::Array& array, int axis, const std::byte* from, std::byte* to) {
  const std::int64_t size = array.bits / 8;
  if (axis == array.rank) return std::copy_n(from, size, to);
  if (axis + 1 == array.rank && array.strides[axis] == 1) {
    return std::copy_n(from, size * array.shape[axis], to);
  }
  for (std::int64_t i = 0; i < array.shape[axis]; ++i) {
    to = gather(array, axis + 1, from + i * array.strides[axis] * size, to);
  }
  return to;
}

Tensor import_array(const dlpack::Array& array, bool read_only, std::shared_ptr<const void> owner,
                    std::optional<bool> copy) {
  using enum dlpack::Device;
  if (array.device != kCpu && array.device != kCudaPinned && array.device != kRocmPinned) {
    throw Error(ErrorCode::kUnsupported,
                fmt::format("the tensor is on a device of type {}; move it to the CPU first",
                            static_cast<int>(array.device)));
  }
  const DType type = dlpack_type(array);
  // A negative rank or dimension turns into a huge one, which is refused.
  const Shape shape = wire_shape({reinterpret_cast<const std::uint64_t*>(array.shape),
                                  static_cast<std::uint32_t>(array.rank)});
  std::byte* first = static_cast<std::byte*>(array.data) + array.byte_offset;
  if (!is_row_major(array, shape)) {
    require_copy_allowed(copy, "the elements are not in row-major order");
    Tensor gathered = Tensor::uninitialized(type, shape);
    gather(array, 0, first, gathered.writable_bytes().data());
    return gathered;
  }
  const std::span view(first, byte_size(type, shape));
  if (copy == true) return {type, shape, Bytes::copy_of(view)};
  if (read_only) return {type, shape, Bytes(view, std::move(owner))};
  return {type, shape, Bytes::borrow(view, std::move(owner))};
}

}  // namespace

DLManagedTensorVersioned* to_dlpack(Tensor tensor, const DlpackOptions& options) {
  const std::uint64_t flags = prepare_export(tensor, options);
  auto* managed = hand_over<dlpack::Versioned>(std::move(tensor));
  managed->major = dlpack::kMajorVersion;
  managed->minor = dlpack::kMinorVersion;
  managed->flags = flags;
  return reinterpret_cast<DLManagedTensorVersioned*>(managed);
}

DLManagedTensor* to_unversioned_dlpack(Tensor tensor, DlpackOptions options) {
  options.honours_read_only = false;
  prepare_export(tensor, options);
  return reinterpret_cast<DLManagedTensor*>(hand_over<dlpack::Unversioned>(std::move(tensor)));
}

Tensor from_dlpack(DLManagedTensorVersioned* managed, std::optional<bool> copy) {
  const auto owner = take_over(reinterpret_cast<dlpack::Versioned*>(managed));
  if (owner->major != dlpack::kMajorVersion) {
    throw Error(ErrorCode::kUnsupported,
                fmt::format("DLPack version {}.{} is not supported", owner->major, owner->minor));
  }
  return import_array(owner->array, (owner->flags & dlpack::kReadOnlyFlag) != 0, owner, copy);
}

Tensor from_dlpack(DLManagedTensor* managed, std::optional<bool> copy) {
  const auto owner = take_over(reinterpret_cast<dlpack::Unversioned*>(managed));
  return import_array(owner->array, /*read_only=*/true, owner, copy);
}

}  // namespace quantmill
