#include "backends/web/web_listing.h"

#include "backends/net/unmarked_reply.h"
#include "backends/web/index_page.h"
#include "backends/web/web_version.h"
#include "backends/web/whole_reads.h"
#include "base/log.h"

namespace feedfs {
namespace {

constexpr size_t kMaxThreads = 128;

Status About(const Url& url, const Status& status) { return status.Wrap(url.origin() + url.path + ": "); }

// More would only wait at the hosts' gates.
size_t ThreadsFor(const UrlList& list, size_t connections) {
  std::set<std::string> origins;
  for (size_t i = 0; i < list.links.size(); i += list.links.size() / kMaxThreads + 1) {
    const Url url = Url::Parse(list.links[i].url).value_or(Url());
    if (IsObjectStore(url)) return kMaxThreads;
    origins.insert(url.origin());
  }
  return std::min(kMaxThreads, origins.size() * connections);
}

}  // namespace

Result<std::string> WebListing::ListLinks(const UrlList& list, bool may_be_folder) {
  root_ = list.root;
  sink_.NoteRoot(root_);
  Crawl crawl(sink_, retry_for_, ThreadsFor(list, web_.connections()));
  std::optional<Url> folder;
  FEEDFS_TRY(crawl.Run([&] {
    if (!may_be_folder) {
      crawl.AddEach(list.links.size(), [&](size_t number) { return VisitLink(crawl, list.links[number]); });
      return Status();
    }
    const Link& link = list.links.front();
    const Url url = Url::Parse(link.url).value_or(Url());
    FEEDFS_ASSIGN(const Probed file, Probe(crawl, url));
    if (!file.is_folder) return Emit(crawl, link.key, link.url_part, file);
    folder = url;
    return Status();
  }));
  return folder ? ListFolder(*folder) : root_;
}

Result<std::string> WebListing::ListFolder(Url folder) {
  if (!folder.path.ends_with('/')) folder.path += '/';
  Crawl crawl(sink_, retry_for_,
              IsObjectStore(folder) ? kMaxThreads : std::min<size_t>(kMaxThreads, web_.connections()));
  FEEDFS_TRY(crawl.Run([&] { return VisitFolder(crawl, folder, "", 0); }));
  if (files_ > 0) return root_;
  return NotFoundError(
      "the page links to no file in its folder; check the URL, or put the files' URLs in an @FILE");
}

Result<Probed> WebListing::Probe(Crawl& crawl, const Url& url) {
  return crawl.Retry<Probed>([&] { return prober_.Probe(url); });
}

Status WebListing::Emit(Crawl& crawl, const std::string& key, const std::string& url_part,
                        const Probed& file) {
  const ListedObject object{.path = key.substr(root_.size()),
                            .version = url_part + file.version,
                            .size = file.size,
                            .mtime_ns = file.modified * kNanosPerSecond,
                            .download_name = file.name == NameOf(key) ? "" : file.name};
  if (file.copy && file.size > 0) {
    web_.spool().Keep(SpoolId({key, object.version, object.size}), file.copy);
    if (!has_noticed_download_.exchange(true)) {
      LogInfo(
          "the server gives no length, or no ETag or date, for '{}'; it and any like it are downloaded whole "
          "at each listing, which --max-age makes rarer",
          object.path);
    }
  }
  ++files_;
  return crawl.Emit({&object, 1});
}

Status WebListing::VisitLink(Crawl& crawl, const Link& link) {
  if (link.size && !link.etag.empty())
    return Emit(crawl, link.key, link.url_part, {*link.size, std::string(kETagMark) + link.etag});
  const Url url = Url::Parse(link.url).value_or(Url());
  const Result<Probed> file = Probe(crawl, url);
  if (!file.ok()) return About(url, file.status());
  if (file->is_folder) return About(url, InvalidError("it is a folder; give it as a SOURCE of its own"));
  if (link.size.value_or(file->size) != file->size) {
    return About(url,
                 InvalidError("it has {} bytes, and the table says {}; correct the size, or leave it out",
                              file->size, link.size.value_or(0)));
  }
  return Emit(crawl, link.key, link.url_part, *file);
}

Status WebListing::VisitFolder(Crawl& crawl, Url folder, std::string path, int depth) {
  if (depth > kMaxIndexDepth) {
    return About(folder, IoError("it is more than {} folders deep, as if a symbolic link led in a circle; "
                                 "give a folder without that link",
                                 kMaxIndexDepth));
  }
  HttpHead head;
  Result<IndexPage> page = crawl.Retry<IndexPage>([&]() -> Result<IndexPage> {
    const auto fetch = [&] {
      return web_.transport().Fetch(web_.RequestFor(folder, {.expected_size = 256 * kKiB}));
    };
    // Pages may differ in a date at their foot, so it is their links that have to agree.
    const auto summarise = [](const Reply& reply) -> Result<std::pair<uint64_t, std::string>> {
      FEEDFS_ASSIGN(const IndexPage links, IndexPage::Parse(reply));
      return std::pair<uint64_t, std::string>(links.children.size(),
                                              links.children.empty() ? "" : links.children.back().name);
    };
    FEEDFS_ASSIGN(Reply reply, fetch());
    FEEDFS_ASSIGN(reply, Confirm(std::move(reply), fetch, summarise));
    head = reply.head;
    return IndexPage::Parse(reply);
  });
  if (!page.ok()) return depth == 0 ? page.status() : About(folder, page.status());
  if (depth == 0) {
    // Its files need not redirect as it does, and a mirror's ETags are its own.
    Url place = Url::Parse(head.url).value_or(folder);
    if (!place.path.ends_with('/')) place.path += '/';
    const bool moved = place.origin() != folder.origin() || place.path != folder.path;
    if (place.origin() == folder.origin()) place.login = folder.login;
    root_ = (moved ? place.scheme + "://" : "") + KeyOf(place);
    sink_.NoteRoot(root_);
    folder = place;
    folder.query.clear();
  }
  if (!page->is_generated)
    LogWarning("{}{} is no server's own index, so only the files that it links to in its folder are listed",
               folder.origin(), folder.path);

  if (!page->passed_over.empty()) {
    LogWarning(
        "left out {} of {}{} with a query or into a subfolder, such as '{}'; to get those, put the URLs in "
        "an @FILE",
        FormatCount(page->passed_over.size(), "link"), folder.origin(), folder.path,
        page->passed_over.front());
  }
  for (const std::string& name : page->passed_over) {
    const ListedObject link{.path = path + name, .readable = false};
    FEEDFS_TRY(crawl.Emit({&link, 1}));
  }

  auto names = std::make_shared<std::vector<std::string>>();
  for (IndexPage::Child& child : page->children) {
    if (child.size && child.modified != 0 && !IsJustModified(head, child.modified)) {
      FEEDFS_TRY(Emit(crawl, root_ + path + child.name, "",
                      {*child.size, fmt::format("{}{}", kModifiedMark, child.modified), child.modified}));
    } else {
      names->push_back(std::move(child.name));
    }
  }
  crawl.AddEach(names->size(), [this, &crawl, names, folder, path = std::move(path), depth](size_t number) {
    Url url = folder;
    url.path += EncodePath((*names)[number]);
    return VisitChild(crawl, url, path + (*names)[number], depth + 1);
  });
  return {};
}

Status WebListing::VisitChild(Crawl& crawl, const Url& url, const std::string& path, int depth) {
  if (path.ends_with('/')) {
    crawl.Add([this, &crawl, url, path, depth] { return VisitFolder(crawl, url, path, depth); });
    return {};
  }
  const Result<Probed> file = Probe(crawl, url);
  // Such as a symbolic link to nothing. It is counted among what is left out.
  if (const ListedObject dead{.path = path, .readable = false}; file.status().code() == Code::kNotFound)
    return crawl.Emit({&dead, 1});
  if (!file.ok()) return About(url, file.status());
  if (!file->is_folder) return Emit(crawl, root_ + path, "", *file);
  Url folder = url;
  folder.path += '/';
  return VisitChild(crawl, folder, path + "/", depth);
}

}  // namespace feedfs
