#include "backends/web/web_source.h"

#include <sys/stat.h>

#include "backends/listing/brace_pattern.h"
#include "backends/local/local_walk.h"
#include "backends/net/range_reader.h"
#include "backends/web/url_table.h"
#include "backends/web/web_listing.h"
#include "backends/web/web_reads.h"
#include "backends/web/web_version.h"
#include "base/mutex.h"
#include "base/path.h"
#include "base/text.h"

namespace feedfs {
namespace {

std::string PlaceOfList(const std::string& path, const SourceContext& context) {
  const auto held = context.held_lists.find(path);
  return held == context.held_lists.end() || HasContents(path) ? path : held->second.ProcPath();
}

class WebSource : public Source {
 public:
  WebSource(std::string name, SourceSettings settings, const WebConfig& config, const SourceOptions& options)
      : name_(std::move(name)),
        settings_(std::move(settings)),
        retry_for_(options.retry_for),
        web_(config, options) {}

  const std::string& name() const final { return name_; }
  const std::string& store() const final { return store_; }
  SourceSettings settings() const final { return settings_; }
  std::string credentials() const final {
    return web_.has_headers() ? "--header" : "none but what the URL holds";
  }

  Result<std::string> List(ListSink& sink) final {
    WebListing listing(web_, sink, retry_for_);
    Result<std::string> root = ListWith(listing);
    FEEDFS_TRY(CannotList(name_, root.status(), "the URL"));
    return root;
  }

  void Stop() final {
    chores_.Drain();
    reads_.Stop();
    chores_.Drain();
  }

 protected:
  virtual Result<std::string> ListWith(WebListing& listing) = 0;

  // `link` is null if the object has none.
  void ReadLink(const Link* link, const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink) {
    const bool same = link != nullptr && link->url_part == UrlPartOf(object.version);
    if (const std::optional<Url> url = same ? Url::Parse(link->url) : std::nullopt)
      return reads_.Read(*url, object, range, std::move(sink));
    chores_.Post(
        [sink = std::move(sink)] { sink->OnDone(Changed("its URL is no longer among the source's")); });
  }

  WebReads& reads() { return reads_; }
  ThreadPool& chores() { return chores_; }

 private:
  const std::string name_;
  // Keys begin with the host.
  const std::string store_ = "http";
  const SourceSettings settings_;
  const Duration retry_for_;
  WebClient web_;
  WebReads reads_{web_};
  ThreadPool chores_{"feedfs-urls", 1};
};

class SpeltSource : public WebSource {
 public:
  // `list` is empty for a folder.
  SpeltSource(std::string name, const WebConfig& config, const SourceOptions& options, Url first,
              UrlList list)
      : WebSource(std::move(name), SourceOptions{.ca_bundle = options.ca_bundle}.ToSettings(), config,
                  options),
        first_(std::move(first)),
        list_(std::move(list)) {}
  ~SpeltSource() override { Stop(); }

  bool IsOfThisMachine(const ObjectRef& object) override {
    const size_t host = IsUrl(object.key) ? object.key.find("://") + 3 : 0;
    return Url{.host = object.key.substr(host, object.key.find('/', host) - host)}.IsLoopback();
  }

  void Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink) override {
    const Link* link = list_.Find(object.key);
    if (link != nullptr || list_.links.size() > 1) return ReadLink(link, object, range, std::move(sink));
    // It was on an index page. The key has a scheme only if that page redirected.
    const std::string text = IsUrl(object.key) ? object.key : first_.scheme + "://" + object.key;
    const size_t path = std::min(text.find('/', text.find("://") + 3), text.size());
    std::optional<Url> url = Url::Parse(text.substr(0, path) + EncodePath(text.substr(path)));
    if (!url || !UrlPartOf(object.version).empty()) return ReadLink(nullptr, object, range, std::move(sink));
    // Decoding and encoding again would turn a %2F in the folder's own path into a slash.
    if (const std::string folder = KeyOf(first_); object.key.starts_with(folder))
      url->path = first_.path + EncodePath(object.key.substr(folder.size()));
    if (url->origin() == first_.origin()) url->login = first_.login;
    reads().Read(*url, object, range, std::move(sink));
  }

 private:
  Result<std::string> ListWith(WebListing& listing) override {
    return list_.links.empty() ? listing.ListFolder(first_)
                               : listing.ListLinks(list_, list_.links.size() == 1);
  }

  const Url first_;
  const UrlList list_;
};

class ListedSource : public WebSource {
 public:
  ListedSource(const std::string& path, const WebConfig& config, const SourceOptions& options)
      : WebSource("@" + path, ListSettings(options), config, options),
        path_(path),
        encoding_(options.encoding),
        context_(options.context),
        has_worked_(options.had_access) {}
  ~ListedSource() override { Stop(); }

  // With a path column, a key does not name its host. In doubt, bytes are not shared.
  bool IsOfThisMachine(const ObjectRef& object) override {
    if (!current() && !Load().ok()) return true;
    const auto list = current();
    const Link* link = list->Find(object.key);
    const std::optional<Url> url = link != nullptr ? Url::Parse(link->url) : std::nullopt;
    return !url || url->IsLoopback();
  }

  void Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink) override {
    sink = std::make_shared<Watcher>(*this, std::move(sink));
    if (const auto list = wants_reload_ ? nullptr : current())
      return ReadLink(list->Find(object.key), object, range, std::move(sink));
    chores().Post([this, object, range, sink = std::move(sink)] {
      wants_reload_ = false;
      const Status loaded = Load();
      // One that is being rewritten may not parse, and then the URLs at hand are tried again.
      const auto list = current();
      list ? ReadLink(list->Find(object.key), object, range, sink) : sink->OnDone(IoError(loaded.message()));
    });
  }

 private:
  // Signed URLs expire. A job then pauses, so that fresh ones can be written to the file.
  class Watcher : public SinkRelay {
   public:
    Watcher(ListedSource& source, std::shared_ptr<ReadSink> sink)
        : SinkRelay(std::move(sink)), source_(source) {}
    void OnDone(Status status) override {
      if (status.ok()) source_.has_worked_ = true;
      if (status.code() != Code::kDenied) return next()->OnDone(std::move(status));
      source_.wants_reload_ = true;
      next()->OnDone({source_.has_worked_ ? Code::kUnavailable : Code::kDenied,
                      fmt::format("{} ({} is read again when it changes)", status.message(), source_.path_)});
    }

   private:
    ListedSource& source_;
  };

  std::shared_ptr<const UrlList> current() {
    const Lock lock(mutex_);
    return list_;
  }

  Status Load() {
    const Lock loading(load_mutex_);
    struct stat info {};
    const std::string place = PlaceOfList(path_, *context_);
    if (stat(place.c_str(), &info) != 0) return ErrnoStatus(errno, path_);
    if (LocalVersion(info) == loaded_version_) return {};
    FEEDFS_ASSIGN(std::vector<UrlRow> rows, ReadUrlRows(place, encoding_));
    FEEDFS_ASSIGN(UrlList fresh, UrlList::Of(std::move(rows)));
    const auto old = current();
    const auto list = std::make_shared<UrlList>(old ? UrlList(*old) : std::exchange(fresh, {}));
    list->Renew(fresh);
    loaded_version_ = LocalVersion(info);
    const Lock lock(mutex_);
    list_ = list;
    return {};
  }

  Result<std::string> ListWith(WebListing& listing) override {
    FEEDFS_TRY(Load());
    Result<std::string> root = listing.ListLinks(*current(), false);
    has_worked_ = root.ok();
    return root;
  }

  const std::string path_;
  const std::string encoding_;
  const std::shared_ptr<SourceContext> context_;
  std::atomic<bool> wants_reload_ = false;
  std::atomic<bool> has_worked_;
  Mutex load_mutex_;
  std::string loaded_version_ GUARDED_BY(load_mutex_);
  Mutex mutex_;
  std::shared_ptr<const UrlList> list_ GUARDED_BY(mutex_);
};

// Without the login and the query.
std::string NameOfUrl(std::string_view uri) {
  const auto [address, query] = SplitAt(SplitAt(Trim(uri), '#').first, '?');
  const size_t authority = address.find("://") + 3;
  const size_t path = std::min(address.find('/', authority), address.size());
  const size_t host = std::max(authority, address.rfind('@', path) + 1);
  return fmt::format("{}{}{}{}", ToLower(address.substr(0, authority)),
                     ToLower(address.substr(host, path - host)),
                     path == address.size() ? "/" : address.substr(path),
                     query.empty() ? "" : std::string(kQueryMark) + HashOfQuery(query));
}

}  // namespace

Result<std::unique_ptr<Source>> NewWebSource(const std::string& uri, const SourceOptions& options) {
  const std::string whole = options.context->FullUriOf(uri);
  const bool lacks_query = Has(whole, kQueryMark);
  if (lacks_query && !options.offline) {
    return InvalidError(
        "the query of {} is not stored, since it may be a secret; give the whole URL, or "
        "for a view, put it in a file and make the view from @FILE",
        WithSecretsStarred(std::string(SplitAt(whole, '#').first)));
  }
  FEEDFS_ASSIGN(std::vector<std::string> urls, ExpandBraces(whole));
  const std::optional<Url> first = Url::Parse(urls.front());
  if (!first) return InvalidError("the URL is malformed; write it as https://HOST/PATH");
  const std::string name = lacks_query ? whole : NameOfUrl(whole);
  if (!lacks_query) options.context->KeepFullUri(name, whole);
  FEEDFS_ASSIGN(const WebConfig config, WebConfig::Load(options));
  for (size_t i = 0; i < urls.size() && !config.private_headers.empty(); ++i)
    FEEDFS_TRY(config.ClaimHeaders(Url::Parse(urls[i]).value_or(*first), options));
  UrlList list;
  if (!lacks_query && (urls.size() > 1 || !first->path.ends_with('/'))) {
    std::vector<UrlRow> rows;
    rows.reserve(urls.size());
    for (std::string& url : urls) rows.push_back({std::move(url)});
    FEEDFS_ASSIGN(list, UrlList::Of(std::move(rows)));
  }
  return {std::make_unique<SpeltSource>(name, config, options, *first, std::move(list))};
}

Result<std::unique_ptr<Source>> NewUrlListSource(const std::string& path, const SourceOptions& options) {
  const std::string expanded = ExpandTilde(path);
  struct stat info {};
  const std::string place = PlaceOfList(expanded, *options.context);
  const bool exists = stat(place.c_str(), &info) == 0;
  if (path == "-" || (exists && !S_ISREG(info.st_mode)))
    return InvalidError(
        "a list of URLs has to be a file, since it is read more than once; save it, and give @FILE");
  if (!exists && !options.offline)
    return NotFoundError("cannot read the list of URLs " + ErrnoStatus(errno, expanded).message() +
                         "; check its name");
  FEEDFS_ASSIGN(const WebConfig config, WebConfig::Load(options));
  if (exists && !config.private_headers.empty()) {
    FEEDFS_ASSIGN(const std::vector<UrlRow> rows, ReadUrlRows(place, options.encoding));
    for (const UrlRow& row : rows) {
      if (const std::optional<Url> url = Url::Parse(row.url)) FEEDFS_TRY(config.ClaimHeaders(*url, options));
    }
  }
  return {std::make_unique<ListedSource>(ResolvePath(expanded), config, options)};
}

}  // namespace feedfs
