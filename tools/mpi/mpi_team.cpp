#include "mpi_team.h"

#include <fmt/core.h>
#include <mpi.h>

#include <array>
#include <numeric>

#include "quantmill/tensor/error.h"

namespace quantmill::mpi {
namespace {

/// Each rank opens a file for itself, since a shared handle would make all of them open, sync and
/// close it in step. Ranks write disjoint bytes and sync them before the next gather().
class MpiFile final : public OpenFile {
 public:
  MpiFile(std::filesystem::path path, std::mutex& calls) : path_(std::move(path)), calls_(calls) {
    // MPI-IO takes what precedes a colon for the name of a file system. Naming one ourselves would
    // lose its choice of driver. Partial files have no colon in their own names.
    std::filesystem::path name = path_;
    if (path_.string().find(':') != std::string::npos) {
      alias_ = folder_alias(folder_of(path_));
      name = *alias_ / path_.filename();
    }
    call("open", [&] {
      return MPI_File_open(MPI_COMM_SELF, name.c_str(), MPI_MODE_RDWR, MPI_INFO_NULL, &file_);
    });
  }
  MpiFile(const MpiFile&) = delete;
  MpiFile& operator=(const MpiFile&) = delete;

  ~MpiFile() override {
    const std::lock_guard lock(calls_);
    MPI_File_close(&file_);
  }

  bool read(std::uint64_t offset, std::span<std::byte> bytes) override {
    return transfer("read", MPI_File_read_at, offset, bytes);
  }

  void write(std::uint64_t offset, std::span<const std::byte> bytes) override {
    // Open MPI reports a failed write only as a short one.
    if (!transfer("write", MPI_File_write_at, offset, bytes)) {
      throw failure("write", "the disk is full or has failed");
    }
  }

  void sync() override {
    call("write", [&] { return MPI_File_sync(file_); });
  }

 private:
  Error failure(std::string_view action, std::string_view cause) const {
    return {ErrorCode::kIo, fmt::format("{}: cannot {}: {}", path_.string(), action, cause)};
  }

  template <class Call>
  void call(std::string_view action, const Call& step) {
    const std::lock_guard lock(calls_);
    const int code = step();
    if (code == MPI_SUCCESS) return;
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    MPI_Error_string(code, text.data(), &length);
    throw failure(action, text.data());
  }

  /// Returns whether all bytes were moved. A piece is far smaller than an int can count.
  template <class Move, class Byte>
  bool transfer(std::string_view action, Move move, std::uint64_t offset, std::span<Byte> bytes) {
    const auto size = static_cast<int>(bytes.size());
    int moved = 0;
    call(action, [&] {
      MPI_Status status;
      const int code =
          move(file_, static_cast<MPI_Offset>(offset), bytes.data(), size, MPI_BYTE, &status);
      return code != MPI_SUCCESS ? code : MPI_Get_count(&status, MPI_BYTE, &moved);
    });
    return moved == size;
  }

  std::filesystem::path path_;
  std::shared_ptr<const std::filesystem::path> alias_;
  std::mutex& calls_;
  MPI_File file_ = MPI_FILE_NULL;
};

}  // namespace

MpiTeam::MpiTeam(int& argc, char**& argv) {
  int level = MPI_THREAD_SINGLE;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level);
  has_threads_ = level >= MPI_THREAD_SERIALIZED;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
}

MpiTeam::~MpiTeam() { MPI_Finalize(); }

std::vector<std::string> MpiTeam::gather(const std::string& message) {
  const auto length = static_cast<int>(message.size());
  std::vector<int> lengths(size_);
  MPI_Allgather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, MPI_COMM_WORLD);
  std::vector<int> starts(size_);
  std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), 0);
  std::string all(starts.back() + lengths.back(), '\0');
  MPI_Allgatherv(message.data(), length, MPI_CHAR, all.data(), lengths.data(), starts.data(),
                 MPI_CHAR, MPI_COMM_WORLD);

  std::vector<std::string> messages(size_);
  for (int rank = 0; rank < size_; ++rank) messages[rank] = all.substr(starts[rank], lengths[rank]);
  return messages;
}

std::unique_ptr<OpenFile> MpiTeam::open(const std::filesystem::path& path) {
  return std::make_unique<MpiFile>(path, calls_);
}

}  // namespace quantmill::mpi
