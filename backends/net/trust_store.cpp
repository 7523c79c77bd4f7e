#include "backends/net/trust_store.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>

#include "base/path.h"
#include "base/process.h"

namespace feedfs {
namespace {

struct TrustStore {
  std::shared_ptr<X509_STORE> store;  // Null if the bundle cannot be used.
  std::string one_certificate;        // As PEM.
  std::pair<ino_t, time_t> version;   // Of the bundle's file.
};

std::string FirstCertificateOf(X509_STORE* store) {
  const auto* objects = X509_STORE_get0_objects(store);
  const std::unique_ptr<BIO, decltype(&BIO_free)> pem(BIO_new(BIO_s_mem()), BIO_free);
  X509* first =
      sk_X509_OBJECT_num(objects) > 0 ? X509_OBJECT_get0_X509(sk_X509_OBJECT_value(objects, 0)) : nullptr;
  if (first == nullptr || PEM_write_bio_X509(pem.get(), first) != 1) return "";
  char* text = nullptr;
  const long size = BIO_get_mem_data(pem.get(), &text);
  return {text, static_cast<size_t>(size)};
}

// libcurl knows only the place on the distribution that it was built for.
const std::string& SystemsBundle() {
  static const auto* const found = [] {
    const std::string carried = std::string(FolderOf(OwnProgram())) + "../libexec/feedfs/cacert.pem";
    for (const char* path : {"/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch
                             "/etc/pki/tls/certs/ca-bundle.crt",                   // Red Hat, Amazon
                             "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora
                             "/etc/ssl/ca-bundle.pem",                             // SUSE
                             "/etc/ssl/cert.pem", carried.c_str()}) {
      if (access(path, F_OK) == 0) return new std::string(path);
    }
    return new std::string();
  }();
  return *found;
}

const std::string& BundleOf(const HttpOptions& options) {
  return options.ca_bundle.empty() ? SystemsBundle() : options.ca_bundle;
}

TrustStore Load(const std::string& bundle, const std::string& directory) {
  const std::shared_ptr<X509_STORE> store(X509_STORE_new(), X509_STORE_free);
  const bool loaded = store && X509_STORE_load_file(store.get(), bundle.c_str()) == 1 &&
                      (directory.empty() || X509_STORE_load_path(store.get(), directory.c_str()) == 1);
  std::string first = loaded ? FirstCertificateOf(store.get()) : "";
  ERR_clear_error();
  if (first.empty()) return {};
  // As libcurl has it: an intermediate authority in the bundle is enough.
  X509_STORE_set_flags(store.get(), X509_V_FLAG_TRUSTED_FIRST | X509_V_FLAG_PARTIAL_CHAIN);
  return {store, std::move(first)};
}

// It is parsed again once its file has changed.
TrustStore TrustStoreOf(const HttpOptions& options) {
  static Mutex mutex;
  static auto* const stores = new std::map<std::pair<std::string, std::string>, TrustStore>();
  const std::string& bundle = BundleOf(options);
  struct stat file {};
  if (stat(bundle.c_str(), &file) != 0) return {};
  const Lock lock(mutex);
  TrustStore& known = (*stores)[{bundle, options.ca_directory}];
  if (const std::pair version(file.st_ino, file.st_ctime); known.version != version) {
    known = Load(bundle, options.ca_directory);
    known.version = version;
  }
  return known;
}

CURLcode OnNewContext(CURL*, void* context, void* options) noexcept {
  const TrustStore trusted = TrustStoreOf(*static_cast<const HttpOptions*>(options));
  if (!trusted.store) return CURLE_SSL_CACERT_BADFILE;
  // It goes beside the context's own store, to which some versions of libcurl add after this.
  return SSL_CTX_set1_verify_cert_store(static_cast<SSL_CTX*>(context), trusted.store.get()) == 1
             ? CURLE_OK
             : CURLE_OUT_OF_MEMORY;
}

}  // namespace

void UseTrustStore(CURL* easy, const HttpOptions& options) {
  // These stay in force if the bundle is bad, which libcurl then explains, or if it has another TLS library.
  if (!BundleOf(options).empty()) curl_easy_setopt(easy, CURLOPT_CAINFO, BundleOf(options).c_str());
  if (!SystemsBundle().empty()) curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, SystemsBundle().c_str());
  curl_easy_setopt(easy, CURLOPT_CAPATH,
                   options.ca_directory.empty() ? nullptr : options.ca_directory.c_str());
  // The callback could not tell a proxy's connection, whose authorities are the system's, from the server's.
  if (options.has_tls_proxy) return;
  TrustStore trusted = TrustStoreOf(options);
  if (!trusted.store || curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, &OnNewContext) != CURLE_OK) return;
  curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, &options);
  // libcurl insists on parsing something, so it gets one of the certificates as a stand-in.
  curl_blob stand_in{trusted.one_certificate.data(), trusted.one_certificate.size(), CURL_BLOB_COPY};
  curl_easy_setopt(easy, CURLOPT_CAINFO_BLOB, &stand_in);
  curl_easy_setopt(easy, CURLOPT_CAINFO, nullptr);
}

}  // namespace feedfs
