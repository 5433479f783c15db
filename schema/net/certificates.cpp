#include "schema/net/certificates.h"

#include <array>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include "schema/base/clock.h"
#include "schema/net/openssl.h"

namespace allot::net {
namespace {

using BioPtr = std::unique_ptr<BIO, FreeWith<BIO_free>>;
using NumberPtr = std::unique_ptr<BIGNUM, FreeWith<BN_free>>;

constexpr size_t kDigestBytes = 16;
constexpr std::string_view kJoinedMark = "joined";
constexpr std::array<std::pair<Role, std::string_view>, 4> kCertifiedRoles{
    {{Role::negotiator, "negotiator"}, {Role::submit, "submit"}, {Role::agent, "agent"}, {Role::login, "login"}}};

std::string hexadecimal(const unsigned char* bytes, size_t count) {
  std::string text;
  for (size_t i = 0; i < count; ++i) text += fmt::format("{:02x}", bytes[i]);
  return text;
}

BioPtr reader_of(std::string_view text) {
  return BioPtr(BIO_new_mem_buf(text.empty() ? "" : text.data(), static_cast<int>(text.size())));
}

// OpenSSL would otherwise ask the terminal for the password of an encrypted key.
int no_password(char*, int, int, void*) {
  return -1;
}

Result<std::string> pem_text(const std::function<int(BIO*)>& write) {
  const BioPtr memory(BIO_new(BIO_s_mem()));
  if (!memory || write(memory.get()) != 1) return openssl_failure("cannot write a key or certificate");
  char* text = nullptr;
  const long size = BIO_get_mem_data(memory.get(), &text);
  return std::string(text, size);
}

Result<std::string> certificate_text(X509* certificate) {
  return pem_text([&](BIO* out) { return PEM_write_bio_X509(out, certificate); });
}

bool add_to_subject(X509* certificate, int field, std::string_view value) {
  return X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), field, MBSTRING_UTF8,
                                    reinterpret_cast<const unsigned char*>(value.data()),
                                    static_cast<int>(value.size()), -1, 0) == 1;
}

std::string subject_field(X509* certificate, int field) {
  std::array<char, 256> text{};
  X509_NAME_get_text_by_NID(X509_get_subject_name(certificate), field, text.data(), text.size());
  return text.data();
}

bool add_extension(X509* certificate, int kind, const char* value) {
  const std::unique_ptr<X509_EXTENSION, FreeWith<X509_EXTENSION_free>> extension(
      X509V3_EXT_conf_nid(nullptr, nullptr, kind, value));
  return extension && X509_add_ext(certificate, extension.get(), -1) == 1;
}

struct Subject {
  std::string_view role;
  std::string_view name;
  EVP_PKEY* key = nullptr;
  std::optional<WallTime> expires;
  bool joined = false;
};

// It is valid from 1970, so that a machine whose clock is behind can use it. With no issuer it is an authority's.
Result<CertificatePtr> sign_certificate(const Subject& subject, X509* issuer, EVP_PKEY* issuer_key) {
  CertificatePtr owned(X509_new());
  X509* made = owned.get();
  const NumberPtr serial(BN_new());
  const bool done =
      made != nullptr && serial && X509_set_version(made, X509_VERSION_3) == 1 &&
      BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
      BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(made)) != nullptr &&
      ASN1_TIME_set(X509_getm_notBefore(made), 0) != nullptr &&
      (subject.expires ? ASN1_TIME_set(X509_getm_notAfter(made), unix_seconds(*subject.expires)) != nullptr
                       : ASN1_TIME_set_string(X509_getm_notAfter(made), "99991231235959Z") == 1) &&
      (!subject.joined || add_to_subject(made, NID_organizationName, kJoinedMark)) &&
      add_to_subject(made, NID_organizationalUnitName, subject.role) &&
      add_to_subject(made, NID_commonName, subject.name) &&
      X509_set_issuer_name(made, X509_get_subject_name(issuer != nullptr ? issuer : made)) == 1 &&
      X509_set_pubkey(made, subject.key) == 1 &&
      add_extension(made, NID_basic_constraints,
                    issuer != nullptr ? "critical,CA:FALSE" : "critical,CA:TRUE,pathlen:0") &&
      add_extension(made, NID_key_usage, issuer != nullptr ? "critical,digitalSignature" : "critical,keyCertSign") &&
      X509_sign(made, issuer_key, nullptr) > 0;
  if (!done) return openssl_failure("cannot make a certificate");
  return owned;
}

}  // namespace

Error openssl_failure(std::string_view what) {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return fail("{}: {}", what, reason != nullptr ? reason : "no reason is given");
}

Result<KeyPtr> read_private_key(std::string_view pem) {
  KeyPtr key(PEM_read_bio_PrivateKey(reader_of(pem).get(), nullptr, no_password, nullptr));
  if (!key) return openssl_failure("cannot read the private key");
  return key;
}

Result<std::vector<CertificatePtr>> read_certificates(std::string_view pem) {
  const BioPtr reader = reader_of(pem);
  std::vector<CertificatePtr> certificates;
  while (X509* next = PEM_read_bio_X509(reader.get(), nullptr, no_password, nullptr)) certificates.emplace_back(next);
  if (certificates.empty()) return openssl_failure("cannot read the certificate");
  ERR_clear_error();
  return certificates;
}

Peer holder_named_in(X509* certificate) {
  const ASN1_INTEGER* serial = X509_get0_serialNumber(certificate);
  Peer peer{.name = subject_field(certificate, NID_commonName),
            .serial = hexadecimal(ASN1_STRING_get0_data(serial), ASN1_STRING_length(serial)),
            .joined = subject_field(certificate, NID_organizationName) == kJoinedMark};
  const std::string unit = subject_field(certificate, NID_organizationalUnitName);
  for (const auto& [role, word] : kCertifiedRoles) {
    if (unit == word) peer.role = role;
  }
  return peer;
}

std::string certificate_digest(X509* certificate) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  ALLOT_INVARIANT(X509_digest(certificate, EVP_sha256(), digest.data(), nullptr) == 1);
  return hexadecimal(digest.data(), kDigestBytes);
}

Result<std::string> make_private_key() {
  const KeyPtr key(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"));
  if (!key) return openssl_failure("cannot make a key");
  return pem_text(
      [&](BIO* out) { return PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr); });
}

Result<std::string> public_key_of(std::string_view private_key) {
  ALLOT_ASSIGN(const KeyPtr key, read_private_key(private_key));
  return pem_text([&](BIO* out) { return PEM_write_bio_PUBKEY(out, key.get()); });
}

Result<std::string> make_authority() {
  ALLOT_ASSIGN(const std::string key_text, make_private_key());
  ALLOT_ASSIGN(const KeyPtr key, read_private_key(key_text));
  const std::string name = "Allot pool " + random_secret();
  ALLOT_ASSIGN(const CertificatePtr certificate, sign_certificate({"authority", name, key.get()}, nullptr, key.get()));
  ALLOT_ASSIGN(const std::string text, certificate_text(certificate.get()));
  return key_text + text;
}

Result<Certified> certify(std::string_view authority, std::string_view public_key, Role role, std::string_view name,
                          std::optional<WallTime> expires, bool joined) {
  ALLOT_ASSIGN(const KeyPtr issuer_key, read_private_key(authority));
  ALLOT_ASSIGN(const auto issuers, read_certificates(authority));
  const KeyPtr key(PEM_read_bio_PUBKEY(reader_of(public_key).get(), nullptr, no_password, nullptr));
  if (!key) return openssl_failure("cannot read the public key");
  Subject subject{.name = name, .key = key.get(), .expires = expires, .joined = joined};
  for (const auto& [known, word] : kCertifiedRoles) {
    if (known == role) subject.role = word;
  }
  ALLOT_ASSIGN(const CertificatePtr made, sign_certificate(subject, issuers.back().get(), issuer_key.get()));
  ALLOT_ASSIGN(const std::string own_text, certificate_text(made.get()));
  ALLOT_ASSIGN(const std::string issuer_text, certificate_text(issuers.back().get()));
  return Certified{own_text + issuer_text, holder_named_in(made.get()).serial};
}

Result<Peer> holder_of(std::string_view certificates) {
  ALLOT_ASSIGN(const auto read, read_certificates(certificates));
  return holder_named_in(read.front().get());
}

Result<std::string> authority_digest(std::string_view certificates) {
  ALLOT_ASSIGN(const auto read, read_certificates(certificates));
  return certificate_digest(read.back().get());
}

std::string digest_of(std::string_view bytes) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  ALLOT_INVARIANT(EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, EVP_sha256(), nullptr) == 1);
  return hexadecimal(digest.data(), kDigestBytes);
}

std::string random_secret() {
  std::array<unsigned char, kDigestBytes> bytes{};
  ALLOT_INVARIANT(RAND_bytes(bytes.data(), bytes.size()) == 1);
  return hexadecimal(bytes.data(), bytes.size());
}

}  // namespace allot::net
