#include "server/rpc/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "core/small_file.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/security/tls_certificate_provider.h"
#include "grpcpp/security/tls_credentials_options.h"

namespace linalgd {
namespace {

constexpr unsigned kReloadSeconds = 1;

// gRPC would start all the same, and then fail every handshake.
absl::Status CheckFiles(const TlsFiles& files) {
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> trial(SSL_CTX_new(TLS_server_method()),
                                                                SSL_CTX_free);
  // OpenSSL would ask for a pass phrase on the terminal.
  SSL_CTX_set_default_passwd_cb(trial.get(), [](char*, int, int, void*) { return 0; });
  const auto check = [](const char* flag, const std::string& file, const char* expected,
                        int loaded) {
    LINALGD_RETURN_IF_ERROR(InContext(ReadSmallFile(file).status(), flag));
    if (loaded == 1) return absl::OkStatus();
    return Fail(Reason::kBadRequest, flag, " ", file, " is unusable (",
                absl::NullSafeStringView(ERR_reason_error_string(ERR_get_error())), "); expected ",
                expected);
  };
  LINALGD_RETURN_IF_ERROR(
      check("--tls-cert", files.cert, "a PEM certificate chain",
            SSL_CTX_use_certificate_chain_file(trial.get(), files.cert.c_str())));
  LINALGD_RETURN_IF_ERROR(
      check("--tls-key", files.key, "the PEM key that matches --tls-cert, with no pass phrase",
            SSL_CTX_use_PrivateKey_file(trial.get(), files.key.c_str(), SSL_FILETYPE_PEM) == 1 &&
                SSL_CTX_check_private_key(trial.get()) == 1));
  if (files.client_ca.empty()) return absl::OkStatus();
  return check("--tls-client-ca", files.client_ca, "PEM certificates",
               SSL_CTX_load_verify_locations(trial.get(), files.client_ca.c_str(), nullptr));
}

}  // namespace

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> NewCredentials(const TlsFiles& files) {
  if (files.cert.empty()) return grpc::InsecureServerCredentials();
  LINALGD_RETURN_IF_ERROR(CheckFiles(files));
  grpc::experimental::TlsServerCredentialsOptions options(
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(
          files.key, files.cert, files.client_ca, kReloadSeconds));
  options.watch_identity_key_cert_pairs();
  if (!files.client_ca.empty()) {
    options.watch_root_certs();
    options.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return grpc::experimental::TlsServerCredentials(options);
}

}  // namespace linalgd
