#include "quantmill/tensor/mapping.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <boost/interprocess/file_mapping.hpp>
#include <boost/interprocess/mapped_region.hpp>
#include <cerrno>
#include <system_error>

#include "quantmill/tensor/error.h"

namespace quantmill {
namespace {

namespace ipc = boost::interprocess;

FileStamp stamp_of(const struct stat& status) {
  return {status.st_dev, status.st_ino, static_cast<std::uint64_t>(status.st_size),
          status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
}

}  // namespace

std::optional<FileStamp> FileStamp::of(const std::filesystem::path& path) noexcept {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  return stamp_of(status);
}

struct Mapping::Region : ipc::mapped_region {
  using ipc::mapped_region::mapped_region;
};

Mapping::Mapping(std::filesystem::path path) : path_(std::move(path)) {
  const auto refusal = [&](std::string_view cause) {
    return Error(ErrorCode::kIo, fmt::format("{}: {}", path_.string(), cause));
  };
  // Look before opening, since opening a pipe would wait for a writer.
  struct stat status {};
  if (::stat(path_.c_str(), &status) != 0) throw refusal(std::generic_category().message(errno));
  if (S_ISDIR(status.st_mode)) throw refusal("this is a directory, not a file");
  if (!S_ISREG(status.st_mode)) throw refusal("this is not a regular file, so it cannot be mapped");
  stamp_ = stamp_of(status);
  if (stamp_.size == 0) return;
  try {
    const ipc::file_mapping file(path_.c_str(), ipc::read_only);
    region_ = std::make_unique<Region>(file, ipc::read_only);
  } catch (const ipc::interprocess_exception& error) {
    throw refusal(error.what());
  }
}

Mapping::~Mapping() = default;

std::span<const std::byte> Mapping::span() const noexcept {
  if (!region_) return {};
  return {static_cast<const std::byte*>(region_->get_address()), region_->get_size()};
}

std::optional<Bytes> Mapping::map_privately(std::span<const std::byte> part) const {
  if (part.empty()) return Bytes::allocate(0);
  if (FileStamp::of(path_) != stamp_) return std::nullopt;
  try {
    const ipc::file_mapping file(path_.c_str(), ipc::read_only);
    struct stat status {};
    if (::fstat(file.get_mapping_handle().handle, &status) != 0 || stamp_of(status) != stamp_) {
      return std::nullopt;
    }
    auto region = std::make_shared<Region>(file, ipc::copy_on_write, part.data() - span().data(),
                                           part.size());
    const std::span view(static_cast<std::byte*>(region->get_address()), part.size());
    return Bytes(view, std::move(region), Bytes::Origin::kOwned);
  } catch (const ipc::interprocess_exception&) {
    return std::nullopt;
  }
}

}  // namespace quantmill
