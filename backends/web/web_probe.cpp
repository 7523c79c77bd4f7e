#include "backends/web/web_probe.h"

#include <array>
#include <future>
#include <thread>

#include "backends/listing/parallel_list.h"
#include "backends/net/dates.h"
#include "backends/net/range_reader.h"
#include "backends/net/unmarked_reply.h"
#include "backends/web/index_page.h"
#include "backends/web/web_version.h"
#include "base/path.h"
#include "base/text.h"

namespace feedfs {
namespace {

// A body up to this size is cheaper to receive than the connection is to make again.
constexpr uint64_t kSmallBody = 16 * kKiB;

std::string ExtensionOf(const Url& url) {
  const std::string_view name = NameOf(url.path);
  return !Has(name, '.') ? "" : ToLower(name.substr(name.rfind('.') + 1));
}

bool MayNamePage(const Url& url) {
  constexpr std::array kExtensions = {"",    "html", "htm",  "xhtml", "shtml",
                                      "php", "asp",  "aspx", "jsp",   "cgi"};
  return IsIn(ExtensionOf(url), kExtensions);
}

bool BeginsAsPage(std::string_view bytes) {
  const std::string start = ToLower(bytes.substr(0, kKiB));
  return !Has(start, '\0') && (Has(start, "<html") || Has(start, "<!doctype html"));
}

// filename*=UTF-8''a%20b.zip counts before filename="a b.zip".
std::string DownloadNameOf(const HttpHead& head) {
  const std::string_view value = head.Find("content-disposition").value_or("");
  const std::string lower = ToLower(value);
  for (const std::string_view key : {"filename*=", "filename="}) {
    const size_t at = lower.find(key);
    if (at == std::string::npos) continue;
    std::string_view name = Trim(value.substr(at + key.size()));
    name = name.starts_with('"') ? SplitAt(name.substr(1), '"').first : Trim(SplitAt(name, ';').first);
    return std::string(
        NameOf(Has(key, '*') ? DecodePath(name.substr(name.rfind('\'') + 1)) : std::string(name)));
  }
  return "";
}

}  // namespace

struct Prober::Answer {
  bool is_complete() const { return size && !VersionOf(head).empty(); }
  int64_t modified() const { return ParseHttpTime(head.Find("last-modified").value_or("")); }

  HttpHead head;
  std::optional<uint64_t> size;
  std::string start;                  // The first bytes, of a web page that may be none.
  std::shared_ptr<Spool::Copy> copy;  // The whole body, if the head did not tell enough.
};

class Prober::Receiver : public ReplyHandler {
 public:
  Receiver(WebClient& web, Ask ask) : spool_(web.spool()), largest_(web.largest_unsized()), ask_(ask) {}

  Status OnHead(const HttpHead& head) override {
    answer_.head = head;
    if (head.status == 206) {
      answer_.size =
          ParseContentRange(head.Find("content-range").value_or("")).value_or(ContentRange()).total;
    } else if (head.status == 200) {
      answer_.size = ParseUnsigned(head.Find("content-length").value_or(""));
      if (ask_ == Ask::kCopy || (ask_ != Ask::kHead && !answer_.is_complete()))
        answer_.copy = std::make_shared<Spool::Copy>(spool_);
    } else {
      return UnavailableError(CauseOf(head) + " in place of the file");
    }
    if (answer_.size.value_or(0) > kMaxObjectSize)
      return IoError("the server gives an impossible size; check the URL");
    return {};
  }

  Status OnBody(std::string_view bytes) override {
    answer_.start.append(bytes.substr(0, Excess(kSmallBody, answer_.start.size())));
    if (answer_.copy && !answer_.size && answer_.copy->size() > largest_) {
      return InvalidError("it has no length, and is larger than the limit of " + FormatSize(largest_) +
                          "; if it has an end, save it as a file");
    }
    if (answer_.copy) return answer_.copy->Extend(answer_.copy->size(), bytes);
    has_enough_ = answer_.head.status == 200 ? answer_.size > kSmallBody : answer_.start.size() == kSmallBody;
    return has_enough_ ? Status(Code::kCancelled, "") : Status();
  }

  void OnDone(Status status) override {
    promise.set_value(status.ok() || has_enough_ ? Result<Answer>(std::move(answer_)) : std::move(status));
  }

  std::promise<Result<Answer>> promise;

 private:
  Spool& spool_;
  const uint64_t largest_;
  const Ask ask_;
  Answer answer_;
  bool has_enough_ = false;
};

Result<Prober::Answer> Prober::Fetch(const Url& url, Ask ask) {
  HttpRequest http{.method = ask == Ask::kHead ? "HEAD" : "GET",
                   .expected_size = ask >= Ask::kWhole ? kMiB : kSmallBody};
  if (ask == Ask::kFirstByte) http.headers.push_back("range: " + RangeValue({0, 1}));
  auto receiver = std::make_unique<Receiver>(web_, ask);
  std::future<Result<Answer>> answer = receiver->promise.get_future();
  web_.transport().Send(web_.RequestFor(url, std::move(http)), std::move(receiver));
  return answer.get();
}

Result<Prober::Answer> Prober::FetchCheaply(const Url& url) {
  Lock lock(mutex_);
  const bool rangeless = rangeless_.contains(url.origin());
  lock.unlock();
  if (rangeless) {
    Result<Answer> answer = Fetch(url, Ask::kHead);
    if (answer.ok() && answer->is_complete() && answer->size != 0 && !IsHtml(answer->head)) return answer;
  }
  Result<Answer> answer = Fetch(url, Ask::kFirstByte);
  // An empty file has no first byte.
  if (answer.status().code() == Code::kStale) return Fetch(url, Ask::kWhole);
  lock.lock();
  if (answer.ok() && answer->head.status == 200 && answer->size > kSmallBody && answer->is_complete())
    rangeless_.insert(url.origin());
  return answer;
}

Result<Probed> Prober::Probe(const Url& url) {
  FEEDFS_ASSIGN(Answer answer, FetchCheaply(url));
  const std::string final_path = Url::Parse(answer.head.url).value_or(url).path;
  if (final_path.ends_with(fmt::format("/{}/", NameOf(url.path)))) return Probed{.is_folder = true};
  if (IsJustModified(answer.head, answer.modified()) && !times_follow_clock_ &&
      (!answer.copy || answer.size)) {
    // nginx makes its ETags from the second, too.
    std::this_thread::sleep_for(1s);
    const int64_t before = answer.modified();
    FEEDFS_ASSIGN(answer, FetchCheaply(url));
    if (answer.modified() != before) times_follow_clock_ = IsJustModified(answer.head, answer.modified());
  }
  if (!answer.copy && !answer.is_complete()) {
    // If parts come with no version, that of the whole is of no use.
    FEEDFS_ASSIGN(answer, Fetch(url, VersionOf(answer.head).empty() ? Ask::kCopy : Ask::kWhole));
  }
  // Servers call unknown files text/html, so the bytes have their say.
  const bool suspect = IsHtml(answer.head) && !MayNamePage(url);
  if (suspect && answer.head.status == 206 && answer.start.find_first_of("< \t\r\n\xef") == 0) {
    FEEDFS_ASSIGN(const Answer whole, Fetch(url, Ask::kWhole));
    answer.start = whole.start;
  }
  if (suspect && BeginsAsPage(answer.start)) {
    return IoError(
        "the server sends a web page in place of the file, as for a login or a preview; give the "
        "download's own URL, or a cookie with --header");
  }
  if (!answer.copy) {
    if (!answer.is_complete()) return UnavailableError("the server sent a part when the whole was asked for");
    return Probed{answer.size.value_or(0), VersionOf(answer.head), answer.modified(),
                  DownloadNameOf(answer.head)};
  }
  const auto summarise = [](const Answer& whole) -> Result<std::pair<uint64_t, std::string>> {
    FEEDFS_ASSIGN(std::string hash, whole.copy->Fingerprint());
    return std::pair(whole.copy->size(), std::move(hash));
  };
  const auto fetch_again = [&]() -> Result<Answer> {
    Result<Answer> again = Fetch(url, Ask::kCopy);
    if (again.ok() && !again->copy)
      return UnavailableError("the server sent a part when the whole was asked for");
    return again;
  };
  FEEDFS_ASSIGN(answer, Confirm(std::move(answer), fetch_again, summarise));
  FEEDFS_ASSIGN(const std::string hash, answer.copy->Fingerprint());
  return Probed{answer.copy->size(),
                std::string(kHashMark) + hash,
                answer.modified(),
                DownloadNameOf(answer.head),
                false,
                answer.copy};
}

}  // namespace feedfs
