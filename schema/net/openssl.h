// Owning pointers to OpenSSL's objects, for certificates.cpp and tls.cpp only.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include <openssl/ssl.h>

#include "schema/net/connection.h"

namespace allot::net {

template <auto Free>
struct FreeWith {
  template <class Object>
  void operator()(Object* object) const {
    Free(object);
  }
};
using KeyPtr = std::unique_ptr<EVP_PKEY, FreeWith<EVP_PKEY_free>>;
using CertificatePtr = std::unique_ptr<X509, FreeWith<X509_free>>;

// "WHAT: OpenSSL's reason". Clears the thread's error queue.
Error openssl_failure(std::string_view what);

Result<KeyPtr> read_private_key(std::string_view pem);
// At least one.
Result<std::vector<CertificatePtr>> read_certificates(std::string_view pem);
Peer holder_named_in(X509* certificate);
std::string certificate_digest(X509* certificate);

}  // namespace allot::net
