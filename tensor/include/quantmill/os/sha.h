// SHA-1 and SHA-256: by Windows itself, and elsewhere by OpenSSL. Link quantmill::tools for it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace quantmill {

class Sha {
 public:
  enum class Kind : std::uint8_t { kSha1, kSha256 };

  explicit Sha(Kind kind);
  Sha(Sha&& other) noexcept;
  Sha& operator=(Sha&& other) noexcept;
  ~Sha();

  void add(std::span<const std::byte> bytes);
  /// The digest. Nothing may be added after it.
  std::vector<unsigned char> finish();

 private:
  std::size_t digest_bytes() const noexcept { return kind_ == Kind::kSha1 ? 20 : 32; }

  struct State;
  Kind kind_;
  std::unique_ptr<State> state_;
};

}  // namespace quantmill
