#include "backends/net/crypto.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <memory>

namespace feedfs {
namespace {

const unsigned char* Bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}
unsigned char* Output(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }
int Size(std::string_view text) { return static_cast<int>(text.size()); }

}  // namespace

std::string Sha1(std::string_view message) {
  std::string digest(SHA_DIGEST_LENGTH, '\0');
  SHA1(Bytes(message), message.size(), Output(digest));
  return digest;
}

std::string Md5(std::string_view message) {
  constexpr size_t kSize = 16;
  std::string digest(kSize, '\0');
  EVP_Digest(message.data(), message.size(), Output(digest), nullptr, EVP_md5(), nullptr);
  return digest;
}

std::optional<std::string> Thumbprint(std::string_view pem) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(BIO_new_mem_buf(pem.data(), Size(pem)), BIO_free);
  const std::unique_ptr<X509, decltype(&X509_free)> certificate(
      PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr), X509_free);
  std::string digest(SHA_DIGEST_LENGTH, '\0');
  if (!certificate || X509_digest(certificate.get(), EVP_sha1(), Output(digest), nullptr) != 1)
    return std::nullopt;
  return digest;
}

std::string Sha256(std::string_view message) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  // Finding the algorithm takes a lock, and longer than hashing a request.
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  EVP_Digest(message.data(), message.size(), Output(digest), nullptr, algorithm, nullptr);
  return digest;
}

std::string HmacSha256(std::string_view key, std::string_view message) {
  // Setting it up costs several times what a signature does, and a thread signs with the same key all day.
  static EVP_MAC* const algorithm = EVP_MAC_fetch(nullptr, "HMAC", nullptr);
  thread_local const std::unique_ptr<EVP_MAC_CTX, decltype(&EVP_MAC_CTX_free)> context(
      EVP_MAC_CTX_new(algorithm), EVP_MAC_CTX_free);
  thread_local std::optional<std::string> latest_key;
  if (latest_key == key) {
    EVP_MAC_init(context.get(), nullptr, 0, nullptr);
  } else {
    std::string name = "SHA256";
    const std::array settings = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, name.data(), 0),
                                 OSSL_PARAM_construct_end()};
    EVP_MAC_init(context.get(), Bytes(latest_key.emplace(key)), key.size(), settings.data());
  }
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  size_t size = 0;
  EVP_MAC_update(context.get(), Bytes(message), message.size());
  EVP_MAC_final(context.get(), Output(digest), &size, digest.size());
  return digest;
}

std::optional<std::string> SignRs256(std::string_view pem, std::string_view message) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(BIO_new_mem_buf(pem.data(), Size(pem)), BIO_free);
  const auto no_password = [](char*, int, int, void*) { return -1; };
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(text.get(), nullptr, no_password, nullptr), EVP_PKEY_free);
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (key == nullptr || EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key.get()) != 1)
    return std::nullopt;
  size_t size = EVP_PKEY_get_size(key.get());
  std::string signature(size, '\0');
  if (EVP_DigestSign(context.get(), Output(signature), &size, Bytes(message), message.size()) != 1)
    return std::nullopt;
  return signature.substr(0, size);
}

std::string Base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(Output(text), Bytes(bytes), Size(bytes)));
  return text;
}

std::string Base64Url(std::string_view bytes) {
  std::string text = Base64(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

std::optional<std::string> FromBase64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(Output(bytes), Bytes(text), Size(text));
  const size_t padding = text.size() - (text.find_last_not_of('=') + 1);
  if (size <= 0 || padding > 2) return std::nullopt;
  return bytes.substr(0, size - padding);
}

}  // namespace feedfs
