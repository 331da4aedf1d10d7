#include <windows.h>
// It needs windows.h before it.
#include <bcrypt.h>

#include <algorithm>

#include "quantmill/os/sha.h"
#include "quantmill/tensor/error.h"

namespace quantmill {
namespace {

void check_bcrypt(NTSTATUS status) {
  if (status < 0) throw Error(ErrorCode::kUnsupported, "Windows cannot compute the SHA");
}

}  // namespace

struct Sha::State {
  ~State() {
    if (hash != nullptr) ::BCryptDestroyHash(hash);
    if (method != nullptr) ::BCryptCloseAlgorithmProvider(method, 0);
  }

  BCRYPT_ALG_HANDLE method = nullptr;
  BCRYPT_HASH_HANDLE hash = nullptr;
};

Sha::Sha(Kind kind) : kind_(kind), state_(std::make_unique<State>()) {
  const wchar_t* name = kind_ == Kind::kSha1 ? BCRYPT_SHA1_ALGORITHM : BCRYPT_SHA256_ALGORITHM;
  check_bcrypt(::BCryptOpenAlgorithmProvider(&state_->method, name, nullptr, 0));
  check_bcrypt(::BCryptCreateHash(state_->method, &state_->hash, nullptr, 0, nullptr, 0, 0));
}

Sha::Sha(Sha&& other) noexcept = default;
Sha& Sha::operator=(Sha&& other) noexcept = default;
Sha::~Sha() = default;

void Sha::add(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const auto size = static_cast<ULONG>(std::min<std::size_t>(bytes.size(), 1 << 30));
    auto* data = reinterpret_cast<UCHAR*>(const_cast<std::byte*>(bytes.data()));
    check_bcrypt(::BCryptHashData(state_->hash, data, size, 0));
    bytes = bytes.subspan(size);
  }
}

std::vector<unsigned char> Sha::finish() {
  std::vector<unsigned char> digest(digest_bytes());
  check_bcrypt(
      ::BCryptFinishHash(state_->hash, digest.data(), static_cast<ULONG>(digest.size()), 0));
  return digest;
}

}  // namespace quantmill
