// Checksums of whole files, in the lines of sha256sum.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "quantmill/tools/hash.h"

namespace quantmill {

struct FileSum {
  HashKind kind = HashKind::kSha256;  ///< Not a UUID.
  std::string hex;                    ///< In lower case.
  std::string name;                   ///< The file's path. It may hold any bytes.

  /// "HEX  NAME", without a line break. Where the name has a backslash or a line break, these are
  /// escaped and the line starts with a backslash.
  std::string line() const;
};

/// Either of the two.
struct HashedFile {
  std::string hex;
  std::optional<Error> error;
};

/// Hashes each named file, several at once and in flat memory. It does not look at `hex`.
std::vector<HashedFile> hash_files(std::span<const FileSum> files, int threads = 0,
                                   const ReadProgress& progress = {});

struct SumList {
  std::vector<FileSum> sums;    ///< A checksum that stands alone has no name.
  std::size_t other_lines = 0;  ///< Besides blank ones and # comments.
};

/// Reads what sha256sum, sha1sum, xxh64sum, shasum and openssl print, in UTF-8 or UTF-16 and with
/// any line ends. Safe on untrusted bytes. Throws kMalformed for a damaged checksum, kUnsupported
/// for another algorithm's, and kWrongFormat if there is none.
SumList parse_sum_list(std::string_view bytes);

/// The sums with the paths where their files are. Names start from the current folder, or from that
/// of the `list` if more are found there. A checksum without a name is of the file that has the
/// list's name less its extension; without such a name it throws kInvalidArgument.
std::vector<FileSum> locate_files(std::vector<FileSum> sums, const std::filesystem::path& list);

/// The sums of just these files: those that name a file's path or, if none does, its last part.
/// Throws kNotFound for a file that has none.
std::vector<FileSum> select_files(std::span<const FileSum> sums,
                                  std::span<const std::string> files);

}  // namespace quantmill
