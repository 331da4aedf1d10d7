// The unversioned form is checked against DLPack's own header here. NumPy and PyTorch check the
// versioned one in tests/python.
#include "quantmill/exchange/dlpack.h"

#include <dlpack/dlpack.h>

#include "exchange/examples.h"
#include "quantmill/tensor/cast.h"
#include "support/errors.h"
#include "support/files.h"

namespace quantmill {
namespace {

/// Another framework's matrix, which counts how often it is released.
struct Producer {
  std::array<std::int16_t, 7> values{0, 1, 2, 3, 4, 5, -6};
  std::array<std::int64_t, 2> shape{2, 3};
  int released = 0;
  DLManagedTensor managed{
      {values.data(), {kDLCPU, 0}, 2, {kDLInt, 16, 1}, shape.data(), nullptr, 2},
      this,
      [](DLManagedTensor* self) { ++static_cast<Producer*>(self->manager_ctx)->released; }};
};

TEST(Dlpack, ImportSharesMemoryUntilTheLastViewIsGone) {
  Producer producer;
  {
    const Tensor row = from_dlpack(&producer.managed)[1];
    EXPECT_EQ(row.values<std::int16_t>().data(), &producer.values[4]);
    EXPECT_EQ(producer.released, 0);
  }
  EXPECT_EQ(producer.released, 1);
}

TEST(Dlpack, OtherOrdersAreCopiedUnlessThatIsForbidden) {
  Producer producer;
  std::array<std::int64_t, 2> strides{-1, 2};
  producer.managed.dl_tensor.strides = strides.data();
  EXPECT_EQ(from_dlpack(&producer.managed),
            Tensor::from_values({2, 3}, std::array<std::int16_t, 6>{1, 3, 5, 0, 2, 4}));
  EXPECT_TRUE(test::throws(ErrorCode::kRefused, "row-major",
                           [&] { from_dlpack(&producer.managed, false); }));
  EXPECT_EQ(producer.released, 2);
}

TEST(Dlpack, ARefusedImportIsStillReleased) {
  const auto fails = [](ErrorCode code, const auto& spoil) {
    Producer producer;
    spoil(producer.managed.dl_tensor);
    return test::throws(code, "", [&] { from_dlpack(&producer.managed); }) &&
           producer.released == 1;
  };
  EXPECT_TRUE(fails(ErrorCode::kUnsupported, [](DLTensor& t) { t.device.device_type = kDLCUDA; }));
  EXPECT_TRUE(fails(ErrorCode::kUnknownType, [](DLTensor& t) { t.dtype.lanes = 4; }));
  EXPECT_TRUE(fails(ErrorCode::kLimit, [](DLTensor& t) { t.ndim = -1; }));
  EXPECT_TRUE(fails(ErrorCode::kBadShape, [](DLTensor& t) { t.shape[0] = -2; }));
}

TEST(Dlpack, TheLastOwnerHandsOverItsMemory) {
  Tensor tensor = test::two_by_three();
  const void* address = tensor.bytes().data();
  DLManagedTensor* managed = to_unversioned_dlpack(std::move(tensor));
  const DLTensor& seen = managed->dl_tensor;
  EXPECT_EQ(seen.data, address);
  EXPECT_EQ(seen.device.device_type, kDLCPU);
  EXPECT_EQ(std::tuple(seen.dtype.code, seen.dtype.bits, seen.dtype.lanes),
            std::tuple(kDLInt, 16, 1));
  EXPECT_EQ(std::tuple(seen.ndim, seen.shape[1], seen.strides[0]), std::tuple(2, 3, 3));
  managed->deleter(managed);
}

TEST(Dlpack, EveryPlainTypeComesBackAtItsAddressAndMarkedReadOnly) {
  for (const TypeInfo& info : kAllTypes) {
    const Tensor tensor = Tensor::zeros(info.type, {2, 256});
    if (!is_plain(info.type)) {
      EXPECT_TRUE(test::throws(ErrorCode::kUnknownType, info.name, [&] { to_dlpack(tensor); }));
      continue;
    }
    const Tensor back = from_dlpack(to_dlpack(tensor));
    EXPECT_EQ(back, tensor);
    EXPECT_EQ(back.bytes().data(), tensor.bytes().data());
    EXPECT_TRUE(back.bytes().read_only());
    EXPECT_FALSE(from_dlpack(to_dlpack(tensor, {.share_writes = true})).bytes().read_only());
  }
}

TEST(Dlpack, AConsumerWithoutTheMarkWritesOnlyToItsOwnMemory) {
  const test::ScratchFolder folder;
  const Tensor owned = test::two_by_three();
  const std::string path = folder.write("file", owned.bytes());
  const Tensor mapped(owned.type(), owned.shape(), map_file(path));
  const auto scribble = [](const Tensor& tensor, const DlpackOptions& options) {
    DLManagedTensor* managed = to_unversioned_dlpack(tensor, options);
    EXPECT_EQ(static_cast<std::int16_t*>(managed->dl_tensor.data)[5]++, -6);
    managed->deleter(managed);
    EXPECT_EQ(tensor, test::two_by_three());
  };
  scribble(owned, {});
  scribble(mapped, {.share_writes = true, .copy = false});
  EXPECT_TRUE(std::ranges::equal(map_file(path).span(), owned.bytes().span()));
  EXPECT_TRUE(
      test::throws(ErrorCode::kRefused, "may write", [&] { scribble(owned, {.copy = false}); }));
  std::filesystem::remove(path);
  scribble(mapped, {});
}

}  // namespace
}  // namespace quantmill
