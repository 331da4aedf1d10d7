// The one way to read a tensor's bytes in flat memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "quantmill/tools/source/tensor_source.h"

namespace quantmill {

class SystemFile;

/// The error for an input that is no longer what was planned from.
Error changed_error(const std::filesystem::path& path);

/// One thread's open files and buffers. It copies bytes out of mapped files by reading the files.
/// That is faster than mapping pages in and out, keeps them out of resident memory, and cannot
/// raise SIGBUS.
class SourceReader {
 public:
  /// Memory that is not initialised, lent by the reader for as long as this lives.
  class Scratch {
   public:
    Scratch(SourceReader& reader, std::size_t bytes);
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch() { --reader_.lent_; }

    template <class T = std::byte>
    std::span<T> span() const noexcept {
      return {reinterpret_cast<T*>(bytes_.data()), bytes_.size() / sizeof(T)};
    }

   private:
    SourceReader& reader_;
    std::span<std::byte> bytes_;
  };

  /// A run of values that a source made and may be asked for again, such as rows of a transpose.
  struct Band {
    /// The most that one should hold.
    static constexpr std::size_t kBytes = 4 << 20;
    /// A key that no other source has had, which an address is not.
    static std::uint64_t new_key() noexcept;

    std::uint64_t key = 0;
    std::uint64_t first = 0;
    std::uint64_t count = 0;
    Bytes memory = {};
  };

  SourceReader();
  ~SourceReader();

  /// Fills `target` from `offset` on. Throws kOutOfRange, and kIo if the file has changed.
  void read(const Bytes& bytes, std::uint64_t offset, std::span<std::byte> target);

  /// Decodes any run of a source's values, from `first` on. NaN and infinity pass.
  void read_values(const TensorSource& source, std::uint64_t first, std::span<float> values);

  /// Hands over the band that was kept under `key`, or else an empty one.
  Band take_band(std::uint64_t key);
  /// Keeps a band until newer ones need the room. A thread keeps 10 MiB at most.
  void keep_band(Band band);

 private:
  struct OpenSource {
    FileStamp stamp;
    std::unique_ptr<SystemFile> file;
  };

  SystemFile& file_of(const Mapping& mapping);

  std::vector<OpenSource> files_;  ///< The one used last comes first.
  std::vector<Bytes> buffers_;
  std::size_t lent_ = 0;
  std::vector<Band> bands_;  ///< The one used last comes last.
};

}  // namespace quantmill
