// The digests, signatures and encodings that stores ask for, from OpenSSL. Digests are raw bytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace feedfs {

std::string Md5(std::string_view message);
std::string Sha1(std::string_view message);
std::string Sha256(std::string_view message);
std::string HmacSha256(std::string_view key, std::string_view message);
// RSA PKCS#1 v1.5 over SHA-256. None if `pem` is no private key without a password.
std::optional<std::string> SignRs256(std::string_view pem, std::string_view message);
// The SHA-1 of the first certificate in `pem`, or none.
std::optional<std::string> Thumbprint(std::string_view pem);

std::string Base64(std::string_view bytes);
// Without padding, as in a JWT.
std::string Base64Url(std::string_view bytes);
std::optional<std::string> FromBase64(std::string_view text);

}  // namespace feedfs
