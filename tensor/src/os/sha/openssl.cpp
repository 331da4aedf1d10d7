// Unlike EVP, these calls cannot fail, read no configuration, and link without the rest of OpenSSL.
#define OPENSSL_API_COMPAT 0x10100000L
#include <openssl/sha.h>

#include "quantmill/os/sha.h"

namespace quantmill {

struct Sha::State {
  SHA_CTX sha1;
  SHA256_CTX sha256;
};

Sha::Sha(Kind kind) : kind_(kind), state_(std::make_unique<State>()) {
  kind_ == Kind::kSha1 ? SHA1_Init(&state_->sha1) : SHA256_Init(&state_->sha256);
}

Sha::Sha(Sha&& other) noexcept = default;
Sha& Sha::operator=(Sha&& other) noexcept = default;
Sha::~Sha() = default;

void Sha::add(std::span<const std::byte> bytes) {
  kind_ == Kind::kSha1 ? SHA1_Update(&state_->sha1, bytes.data(), bytes.size())
                       : SHA256_Update(&state_->sha256, bytes.data(), bytes.size());
}

std::vector<unsigned char> Sha::finish() {
  std::vector<unsigned char> digest(digest_bytes());
  kind_ == Kind::kSha1 ? SHA1_Final(digest.data(), &state_->sha1)
                       : SHA256_Final(digest.data(), &state_->sha256);
  return digest;
}

}  // namespace quantmill
