#include "quantmill/tensor/mapping.h"

#include <fmt/core.h>

#include <boost/interprocess/mapped_region.hpp>

#include "os/descriptor.h"
#include "quantmill/tensor/error.h"

namespace quantmill {
namespace {

namespace ipc = boost::interprocess;

/// An open file, as Boost maps it. Its own file_mapping opens only narrow paths before 1.78.
struct MappableFile {
  ipc::mapping_handle_t get_mapping_handle() const {
    return ipc::ipcdetail::mapping_handle_from_file_handle(file.handle());
  }

  const Descriptor& file;
};

Error mapping_refusal(const std::filesystem::path& path, std::string_view cause) {
  return {ErrorCode::kIo, fmt::format("{}: {}", path.string(), cause)};
}

FileStamp stamp_if_mappable(const std::filesystem::path& path, const FileStatus& status) {
  if (status.kind == FileStatus::Kind::kRegular) return status.stamp;
  throw mapping_refusal(path, status.kind == FileStatus::Kind::kFolder
                                  ? "this is a directory, not a file"
                                  : "this is not a regular file, so it cannot be mapped");
}

}  // namespace

std::optional<FileStamp> FileStamp::of(const std::filesystem::path& path) noexcept {
  FileStatus status;
  return read_status(path, status) ? std::nullopt : std::optional(status.stamp);
}

struct Mapping::Region {
  /// A size of 0 reaches to the end of the file. Throws kIo.
  Region(const Descriptor& file, ipc::mode_t mode, std::ptrdiff_t offset = 0,
         std::size_t size = 0) {
    try {
      view = ipc::mapped_region(MappableFile{file}, mode, offset, size);
    } catch (const ipc::interprocess_exception& error) {
      throw mapping_refusal(file.path(), error.what());
    }
  }

  ~Region() {
    view = {};
    after_unmapping();
  }

  std::span<std::byte> span() const noexcept {
    return {static_cast<std::byte*>(view.get_address()), view.get_size()};
  }

  ipc::mapped_region view;
};

Mapping::Mapping(std::filesystem::path path) : path_(std::move(path)) {
  // Look before opening, since opening a pipe would wait for a writer.
  FileStatus status;
  if (const auto failure = read_status(path_, status)) {
    throw mapping_refusal(path_, failure.message());
  }
  stamp_ = stamp_if_mappable(path_, status);
  if (stamp_.size == 0) return;
  region_ = std::make_unique<Region>(Descriptor(path_, SystemFile::Mode::kRead), ipc::read_only);
}

Mapping::Mapping(int descriptor)
    : path_(fmt::format("descriptor {}", descriptor)), has_path_(false) {
  const Descriptor file(path_, descriptor);
  stamp_ = stamp_if_mappable(path_, file.status());
  if (stamp_.size > 0) region_ = std::make_unique<Region>(file, ipc::read_only);
}

Mapping::~Mapping() = default;

std::span<const std::byte> Mapping::span() const noexcept {
  if (!region_) return {};
  return region_->span();
}

std::optional<Bytes> Mapping::map_privately(std::span<const std::byte> part) const {
  if (part.empty()) return Bytes::allocate(0);
  if (!has_path_ || FileStamp::of(path_) != stamp_) return std::nullopt;
  try {
    const Descriptor file(path_, SystemFile::Mode::kRead);
    if (file.status().stamp != stamp_) return std::nullopt;
    auto region = std::make_shared<Region>(file, ipc::copy_on_write, part.data() - span().data(),
                                           part.size());
    const std::span view = region->span();
    return Bytes(view, std::move(region), Bytes::Origin::kOwned);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace quantmill
