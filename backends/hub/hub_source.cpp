#include "backends/hub/hub_source.h"

#include <sys/stat.h>

#include "backends/hub/hub_client.h"
#include "backends/listing/crawl.h"
#include "backends/listing/parallel_list.h"
#include "backends/net/dates.h"
#include "backends/net/json.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"

namespace feedfs {
namespace {

// Loose files are fetched with one resolve each, and an anonymous user has this many in five minutes.
constexpr size_t kAnonymousResolves = 3000;

Status NotTheHubs(const std::string& what) {
  return UnreachableError("the reply is not the Hub's (" + what + ")");
}

bool IsHash(std::string_view text) { return text.size() >= 40 && HasOnly(text, "0123456789abcdef"); }

struct Commit {
  std::string id;  // Empty for a bucket.
  int64_t time = 0;
  bool gated = false;
};

// From: <URL>; rel="next".
std::string NextLink(const HttpHead& head) {
  for (const std::string_view link : Split(head.Find("link").value_or(""), '<')) {
    const auto [url, rest] = SplitAt(link, '>');
    if (Has(rest, "rel=\"next\"") || Has(rest, "rel=next")) return std::string(url);
  }
  return "";
}

// Paths are whole ones.
Result<Page> ParseTree(const Reply& reply, const Commit& commit) {
  const JsonValue json = JsonValue::Parse(reply.body);
  if (!json.is_array()) return NotTheHubs("no list of files");
  Page page{.next_token = NextLink(reply.head)};
  for (const JsonValue& item : json.items()) {
    const std::string type = item["type"].text();
    const std::string oid = item["oid"].text();
    const std::optional<uint64_t> size =
        ParseUnsigned(FirstOf({item["lfs"]["size"].text(), item["size"].text()}));
    if (type == "directory") {
      page.folders.push_back(item["path"].text());
      continue;
    }
    if (item["path"].text().empty() || (type == "file" && (!size || *size > kMaxObjectSize)))
      return NotTheHubs("a file with no size");
    if (commit.id.empty()) {
      const std::string hash = item["xetHash"].text();
      const bool is_file = type == "file" && !S_ISLNK(ParseUnsigned(item["mode"].text()).value_or(0));
      if (is_file && !IsHash(hash)) return NotTheHubs("a file with no hash");
      page.objects.push_back(
          {item["path"].text(), std::string(kXetVersionMark) + (is_file ? hash : ""), size.value_or(0),
           ParseIsoTime(FirstOf({item["mtime"].text(), item["uploadedAt"].text()})) * kNanosPerSecond,
           is_file, HashTo64(hash)});
      continue;
    }
    // A gated repository hides its ids from those who are not let in.
    page.objects.push_back({item["path"].text(),
                            fmt::format("{}{}@{}", kGitVersionMark, IsHash(oid) ? oid : commit.id, commit.id),
                            size.value_or(0), commit.time * kNanosPerSecond, type == "file"});
  }
  return page;
}

class HubSource : public Source {
 public:
  HubSource(const HubConfig& config, const HubLocation& location, const SourceOptions& options)
      : name_(location.ToString()),
        store_(fmt::format("hf {} {}", config.endpoint.ToString(), location.WebPath())),
        location_(location),
        retry_for_(options.retry_for),
        hub_(config, location, options) {}

  const std::string& name() const override { return name_; }
  const std::string& store() const override { return store_; }
  SourceSettings settings() const override { return hub_.config().settings; }
  std::string credentials() const override {
    HubToken& token = *hub_.config().token;
    return token.Get().empty() ? std::string(kAnonymousAccess) : token.origin();
  }

  Result<std::string> List(ListSink& sink) override {
    std::string root = location_.path.empty() ? "" : location_.path + "/";
    sink.NoteRoot(root);
    Crawl crawl(sink, retry_for_, 1);
    FEEDFS_TRY(CannotList(
        name_, crawl.Run([&] { return ListCommit(crawl, root); }),
        fmt::format("the endpoint ({}; set with HF_ENDPOINT)", hub_.config().endpoint.ToString())));
    if (const HubToken& token = *hub_.config().token; !token.refusal().empty())
      LogWarning("going on without the token in {}, which got {}; run 'hf auth login'", token.origin(),
                 token.refusal());
    return root;
  }

  void Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink) override {
    hub_.Read(object, range, std::move(sink));
  }
  void Stop() override { hub_.Stop(); }
  OldVersions FateOfOldVersions() override {
    return location_.is_bucket() ? OldVersions::kLost : OldVersions::kKept;
  }

 private:
  Result<Commit> Pin() {
    if (location_.is_bucket()) return Commit();
    FEEDFS_ASSIGN(const Reply reply,
                  hub_.Fetch(hub_.ApiUrl("revision/" + EncodeQueryValue(location_.revision))));
    const JsonValue json = JsonValue::Parse(reply.body);
    if (!IsHash(json["sha"].text())) return NotTheHubs("no commit");
    return Commit{json["sha"].text(), ParseIsoTime(json["lastModified"].text()),
                  !json["gated"].text().empty()};
  }

  Status ListTree(Crawl& crawl, const Commit& commit, const std::string& folder, bool recursive,
                  const std::function<Status(std::vector<ListedObject>&)>& take) {
    const std::string below =
        folder.empty() ? "" : "/" + (location_.is_bucket() ? EncodeQueryValue(folder) : EncodePath(folder));
    std::string url = hub_.ApiUrl(fmt::format("tree{}{}{}{}", commit.id.empty() ? "" : "/", commit.id, below,
                                              recursive ? "?recursive=true" : ""));
    PagingCheck paging;
    for (bool first = true; !url.empty(); first = false) {
      Result<Page> page = crawl.Retry<Page>([&]() -> Result<Page> {
        FEEDFS_ASSIGN(const Reply reply, hub_.Fetch(url));
        return ParseTree(reply, commit);
      });
      if (!first && page.status().code() == Code::kNotFound)
        return IoError("a later page is missing; try again");
      FEEDFS_TRY(page.status());
      FEEDFS_TRY(paging.Add(*page));
      FEEDFS_TRY(take(page->objects));
      if (page->next_token.empty()) break;
      // A mirror passes on the Hub's own links. The token is not to follow them.
      const std::optional<Url> here = Url::Parse(url);
      const std::optional<Url> next = here ? here->Follow(page->next_token) : std::nullopt;
      const bool at_home = next && next->origin() == here->origin();
      url = at_home ? next->ToString() : next ? here->origin() + here->path + "?" + next->query : url;
    }
    return {};
  }

  Status ListCommit(Crawl& crawl, std::string& root) {
    FEEDFS_ASSIGN(const Commit commit, crawl.Retry<Commit>([&] { return Pin(); }));
    size_t count = 0;
    std::optional<ObjectRef> sample;
    std::optional<ListedObject> namesake;
    const auto take = [&](std::vector<ListedObject>& objects) {
      // A bucket gives all whose paths begin so, and may have a file and a folder of one name.
      std::erase_if(objects, [&](const ListedObject& object) {
        if (!location_.is_bucket() || object.path.starts_with(root)) return false;
        if (object.path == location_.path) namesake = object;
        return true;
      });
      for (ListedObject& object : objects) {
        // A path that names a file may be answered with that file.
        if (object.path == location_.path) root.resize(object.path.rfind('/') + 1);
        if (!object.path.starts_with(root)) return IoError("the Hub lists a file outside the folder");
        if (object.readable) sample = {object.path, object.version, object.size};
        object.path.erase(0, root.size());
      }
      count += objects.size();
      return crawl.Emit(objects);
    };
    Status status = ListTree(crawl, commit, location_.path, true, take);
    const auto found_nothing = [&] {
      return count == 0 && (status.ok() || status.code() == Code::kNotFound);
    };
    if (found_nothing() && namesake) {
      root = FolderOf(location_.path);
      std::vector<ListedObject> only = {*std::move(namesake)};
      status = take(only);
    } else if (found_nothing() && !location_.path.empty() && !location_.is_bucket()) {
      const std::string parent = std::string(DirOf(location_.path));
      status = ListTree(crawl, commit, parent, false, [&](std::vector<ListedObject>& objects) {
        std::erase_if(objects, [&](const ListedObject& object) { return object.path != location_.path; });
        return take(objects);
      });
    }
    if (found_nothing())
      return NotFoundError("there is no such file or folder; check the path, letter case included");
    FEEDFS_TRY(status);
    if (count > kAnonymousResolves) {
      LogInfo(
          "the Hub limits how many files are fetched in five minutes, so the first read of all {} will "
          "pause; archives or Parquet shards avoid that",
          FormatCount(count));
    }
    if (!commit.gated || !sample) return {};
    return crawl
        .Retry<bool>([&]() -> Result<bool> {
          FEEDFS_TRY(hub_.CheckAccess(*sample));
          return true;
        })
        .status();
  }

  const std::string name_;
  const std::string store_;
  const HubLocation location_;
  const Duration retry_for_;
  HubClient hub_;
};

}  // namespace

Result<std::unique_ptr<Source>> NewHubSource(const HubLocation& location, const SourceOptions& options) {
  FEEDFS_ASSIGN(const HubConfig config, LoadHubConfig(options));
  return {std::make_unique<HubSource>(config, location, options)};
}

}  // namespace feedfs
