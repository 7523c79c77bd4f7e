#include "store.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <utility>

namespace origin {
namespace {

using nlohmann::json;
using std::string;
using std::to_string;

constexpr std::string_view kGcsPath = "storage/v1/b/";

string decode(const string& text, bool plus_is_space) {
  string out;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '%' && i + 2 < text.size()) {
      out += static_cast<char>(std::strtol(text.substr(i + 1, 2).c_str(), nullptr, 16));
      i += 2;
    } else {
      out += plus_is_space && text[i] == '+' ? ' ' : text[i];
    }
  }
  return out;
}

string escape(const string& text, bool as_url) {
  string out;
  for (unsigned char c : text) {
    char code[8];
    if (as_url && c == ' ')
      out += '+';
    else if (as_url && !std::isalnum(c) && string("/-_.").find(c) == string::npos)
      out.append(code, std::sprintf(code, "%%%02X", c));
    else if (c == '&' || c == '<' || c == '>')
      out.append(code, std::sprintf(code, "&#%d;", c));
    else
      out += static_cast<char>(c);
  }
  return out;
}

string tag(const string& name, const string& body) { return "<" + name + ">" + body + "</" + name + ">"; }

string reply(const string& status, const string& body, bool with_body = true) {
  return "HTTP/1.1 " + status +
         "\r\nContent-Type: application/xml\r\nContent-Length: " + to_string(body.size()) + "\r\n\r\n" +
         (with_body ? body : "");
}

string header(const string& lowered, const string& name) {
  const size_t at = lowered.find("\r\n" + name + ":");
  if (at == string::npos) return "";
  const size_t from = lowered.find_first_not_of(' ', at + name.size() + 3);
  return lowered.substr(from, lowered.find("\r\n", from) - from);
}

int page_size(const string& asked, int usual, int most) {
  return asked.empty() ? usual : std::min(most, std::stoi(asked));
}

}  // namespace

Store::Store(string root, double gets_per_prefix)
    : root_(std::move(root)), gets_per_prefix_(gets_per_prefix) {
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root_)) {
    struct stat info {};
    if (stat(entry.path().c_str(), &info) != 0 || !S_ISREG(info.st_mode)) continue;
    const string key = entry.path().string().substr(root_.size() + 1);
    char etag[64];  // shaped like a multipart ETag, so that no client takes it for an MD5
    (void)std::snprintf(etag, sizeof etag, "\"%016lx%016lx-1\"", std::hash<string>{}(key),
                        info.st_mtim.tv_sec * 1000000000 + info.st_mtim.tv_nsec);
    objects_[key] = {info.st_size, etag};
  }
}

Reply Store::Answer(string request) {
  const bool is_get = request.starts_with("GET ");
  const size_t start = request.find(' ') + 2;
  const string target = request.substr(start, request.find(' ', start - 1) - start);
  const size_t mark = target.find('?');
  const string path = decode(target.substr(0, mark), false);
  Query query;
  for (size_t at = mark; at != string::npos;) {
    const size_t end = target.find('&', at + 1);
    const string pair = target.substr(at + 1, end - at - 1);
    const size_t equals = pair.find('=');
    query[pair.substr(0, equals)] = equals == string::npos ? "" : decode(pair.substr(equals + 1), true);
    at = end;
  }
  if (path == "-/stats") return {Stats(query.contains("reset"))};
  if (path.starts_with(kGcsPath)) return {AnswerAsGcs(path.substr(kGcsPath.size()), query)};
  const size_t slash = path.find('/');
  if (slash == string::npos || slash + 1 == path.size())
    return {is_get ? ListAsS3(path.substr(0, slash), query) : reply("200 OK", "")};
  std::transform(request.begin(), request.end(), request.begin(), ::tolower);
  return Read(path, request, is_get);
}

Store::Page Store::List(const string& bucket, Query& query, const string& from, int most) {
  ++counts_.lists;
  const string base = bucket + "/", prefix = base + query["prefix"], delimiter = query["delimiter"];
  Page page;
  auto it = std::as_const(objects_).lower_bound(std::max(prefix, base + from));
  const auto more = [&] { return it != objects_.end() && it->first.starts_with(prefix); };
  for (int count = 0; more() && count < most; ++count) {
    const size_t cut = delimiter.empty() ? string::npos : it->first.find(delimiter, prefix.size());
    if (cut == string::npos) {
      page.objects.push_back(it++);
    } else {
      const string folder = it->first.substr(0, cut + delimiter.size());
      page.folders.push_back(folder.substr(base.size()));
      it = objects_.lower_bound(folder + '\xff');
    }
  }
  if (more() && most > 0) {
    page.last = std::prev(it)->first.substr(base.size());
    page.next = it->first.substr(base.size());
  }
  return page;
}

string Store::ListAsS3(const string& bucket, Query& query) {
  const bool as_url = query["encoding-type"] == "url";
  const int most = page_size(query["max-keys"], 1000, 1000);
  const string token = decode(query["continuation-token"], true);
  const Page page =
      List(bucket, query, token.empty() ? query["start-after"] + query["marker"] + '\0' : token, most);
  string body = tag("Name", bucket) + tag("Prefix", escape(query["prefix"], as_url)) +
                tag("KeyCount", to_string(page.objects.size() + page.folders.size())) +
                tag("MaxKeys", to_string(most)) + tag("IsTruncated", page.next.empty() ? "false" : "true");
  if (as_url) body += tag("EncodingType", "url");
  if (!page.next.empty()) {
    body += query["list-type"] == "2" ? tag("NextContinuationToken", escape(page.next, true))
                                      : tag("NextMarker", escape(page.last, as_url));
  }
  for (const auto& it : page.objects) {
    body +=
        tag("Contents", tag("Key", escape(it->first.substr(bucket.size() + 1), as_url)) +
                            tag("LastModified", "2024-01-01T00:00:00.000Z") + tag("ETag", it->second.etag) +
                            tag("Size", to_string(it->second.size)) + tag("StorageClass", "STANDARD"));
  }
  for (const string& folder : page.folders)
    body += tag("CommonPrefixes", tag("Prefix", escape(folder, as_url)));
  return reply("200 OK",
               "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<ListBucketResult "
               "xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">" +
                   body + "</ListBucketResult>");
}

// `path` is BUCKET/o for a listing, and BUCKET/o/KEY for an object's attributes. Its bytes are read as from
// S3.
string Store::AnswerAsGcs(const string& path, Query& query) {
  const string bucket = path.substr(0, path.find('/'));
  const auto describe = [&](Objects::const_iterator it) {
    return json{{"bucket", bucket},
                {"name", it->first.substr(bucket.size() + 1)},
                {"size", to_string(it->second.size)},
                {"generation", "1"},
                {"metageneration", "1"},
                {"updated", "2024-01-01T00:00:00Z"}};
  };
  if (path != bucket + "/o") {
    ++counts_.heads;
    const auto found = objects_.find(bucket + path.substr(std::min(path.size(), bucket.size() + 2)));
    if (found == objects_.end()) return reply("404 Not Found", R"({"error": {"code": 404}})");
    return reply("200 OK", describe(found).dump());
  }
  const string from = std::max(query["pageToken"], query["startOffset"]);
  const Page page = List(bucket, query, from, page_size(query["maxResults"], 1000, 5000));
  json body = {{"items", json::array()}, {"prefixes", page.folders}};
  for (const auto& it : page.objects) body["items"].push_back(describe(it));
  if (!page.next.empty()) body["nextPageToken"] = page.next;
  return reply("200 OK", body.dump());
}

string Store::Stats(bool reset) {
  if (reset) {
    for (auto& [key, object] : objects_) object.served = false;
  }
  const Counts& c = counts_;
  const json body = {{"gets", c.gets},
                     {"repeats", c.repeats},
                     {"heads", c.heads},
                     {"lists", c.lists},
                     {"bytes", c.bytes},
                     {"throttled", c.throttled},
                     {"connections", c.connections},
                     {"resumed", c.resumed}};
  return reply("200 OK", body.dump());
}

// A token bucket that holds a tenth of a second.
bool Store::IsThrottled(const string& path) {
  if (gets_per_prefix_ == 0) return false;
  auto& [left, counted_at] = allowances_[path.substr(0, path.rfind('/'))];
  const auto now = std::chrono::steady_clock::now();
  const std::chrono::duration<double> passed = now - std::exchange(counted_at, now);
  left = std::min(gets_per_prefix_ / 10, left + passed.count() * gets_per_prefix_);
  if (left < 1) return true;
  --left;
  return false;
}

Reply Store::Read(const string& path, const string& headers, bool is_get) {
  ++(is_get ? counts_.gets : counts_.heads);
  const auto refuse = [&](const string& status, const string& code) {
    return Reply{reply(status, tag("Error", tag("Code", code)), is_get)};
  };
  if (is_get && IsThrottled(path)) return ++counts_.throttled, refuse("503 Slow Down", "SlowDown");
  const auto found = objects_.find(path);
  if (found == objects_.end()) return refuse("404 Not Found", "NoSuchKey");
  auto& [size, etag, served] = found->second;
  const string match = header(headers, "if-match"), range = header(headers, "range");
  if (!match.empty() && match != etag && "\"" + match + "\"" != etag)
    return refuse("412 Precondition Failed", "PreconditionFailed");
  off_t first = 0, last = size - 1;
  if (!range.empty()) {
    long a = 0, b = 0;
    const int fields = std::sscanf(range.c_str(), "bytes=%ld-%ld", &a, &b);
    first = a < 0 ? std::max<off_t>(0, size + a) : a;
    if (fields == 2) last = std::min<off_t>(b, last);
    if (first > last) return refuse("416 Range Not Satisfiable", "InvalidRange");
  }
  string head = range.empty() ? "HTTP/1.1 200 OK\r\n"
                              : "HTTP/1.1 206 Partial Content\r\nContent-Range: bytes " + to_string(first) +
                                    "-" + to_string(last) + "/" + to_string(size) + "\r\n";
  head += "ETag: " + etag +
          "\r\nLast-Modified: Mon, 01 Jan 2024 00:00:00 GMT\r\nAccept-Ranges: bytes\r\n"
          "x-goog-generation: 1\r\nx-goog-metageneration: 1\r\n"
          "Content-Type: application/octet-stream\r\nContent-Length: " +
          to_string(last - first + 1) + "\r\n\r\n";
  if (!is_get || size == 0) return {head};
  if (first == 0 && std::exchange(served, true)) ++counts_.repeats;
  return {head, open((root_ + "/" + path).c_str(), O_RDONLY), first, last - first + 1};
}

}  // namespace origin
