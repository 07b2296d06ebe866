#include "core/tensor_id.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <new>

#include "absl/strings/escaping.h"

namespace linalgd {
namespace {

constexpr std::string_view kPlainPrefix = "sha256:";
constexpr std::string_view kAppendPrefix = "append:";

// These calls fail only for want of a few bytes, and a wrong id would mean wrong answers.
void Require(bool done) {
  if (!done) throw std::bad_alloc();
}

}  // namespace

Sha256::Sha256() : context_(EVP_MD_CTX_new()) {
  Require(context_ != nullptr && EVP_DigestInit_ex(context_, EVP_sha256(), nullptr) == 1);
}

Sha256::Sha256(const Sha256& other) : context_(EVP_MD_CTX_new()) {
  Require(context_ != nullptr && EVP_MD_CTX_copy_ex(context_, other.context_) == 1);
}

Sha256::~Sha256() { EVP_MD_CTX_free(context_); }

Sha256& Sha256::Add(std::string_view bytes, const CancelToken* cancel_token) {
  constexpr size_t kPieceBytes = 4 << 20;
  for (size_t at = 0; at < bytes.size(); at += kPieceBytes) {
    if (cancel_token != nullptr && cancel_token->cancelled()) break;
    const std::string_view piece = bytes.substr(at, kPieceBytes);
    Require(EVP_DigestUpdate(context_, piece.data(), piece.size()) == 1);
  }
  return *this;
}

std::string Sha256::Digest() const {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  Require(EVP_DigestFinal_ex(Sha256(*this).context_,
                             reinterpret_cast<unsigned char*>(digest.data()), nullptr) == 1);
  return digest;
}

std::string TensorId(const Tensor& tensor, const CancelToken* cancel_token) {
  // "float32[2,3]" ends at its only ']', so no two tensors hash the same input.
  const std::string digest =
      Sha256().Add(ToString(tensor.spec)).Add(tensor.bytes.chars(), cancel_token).Digest();
  return std::string(kPlainPrefix) + absl::BytesToHexString(digest);
}

std::string AppendId(const std::string& base_id, const TensorSpec& spec, const Sha256& tail) {
  const std::string digest =
      Sha256().Add(kAppendPrefix).Add(base_id).Add(ToString(spec)).Add(tail.Digest()).Digest();
  return std::string(kAppendPrefix) + absl::BytesToHexString(digest);
}

bool HasIdPrefix(std::string_view text) {
  return text.starts_with(kPlainPrefix) || text.starts_with(kAppendPrefix);
}

bool IsTensorId(std::string_view text) {
  return text.size() == kPlainPrefix.size() + 2 * SHA256_DIGEST_LENGTH && HasIdPrefix(text) &&
         text.find_first_not_of("0123456789abcdef", kPlainPrefix.size()) == std::string_view::npos;
}

}  // namespace linalgd
