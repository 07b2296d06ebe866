#include "server/engine/store/tensor_id.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <memory>
#include <new>

#include "absl/strings/escaping.h"

namespace linalgd {

std::string TensorId(const Tensor& tensor, const CancelToken* cancel_token) {
  // "float32[2,3]" ends at its only ']', so no two tensors hash the same input.
  const std::string spec = ToString(tensor.spec);
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                        EVP_MD_CTX_free);
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  bool hashed = context != nullptr &&
                EVP_DigestInit_ex(context.get(), EVP_sha256(), nullptr) == 1 &&
                EVP_DigestUpdate(context.get(), spec.data(), spec.size()) == 1;
  constexpr size_t kPieceBytes = 4 << 20;
  const std::string_view bytes = tensor.bytes.chars();
  for (size_t at = 0; hashed && at < bytes.size(); at += kPieceBytes) {
    if (cancel_token != nullptr && cancel_token->cancelled()) break;
    const std::string_view piece = bytes.substr(at, kPieceBytes);
    hashed = EVP_DigestUpdate(context.get(), piece.data(), piece.size()) == 1;
  }
  hashed =
      hashed && EVP_DigestFinal_ex(context.get(), reinterpret_cast<unsigned char*>(digest.data()),
                                   nullptr) == 1;
  // These calls fail only for want of a few bytes, and a wrong id would mean wrong answers.
  if (!hashed) throw std::bad_alloc();
  return "sha256:" + absl::BytesToHexString(digest);
}

}  // namespace linalgd
