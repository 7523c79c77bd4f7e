#include "backends/web/index_page.h"

#include <libxml/HTMLparser.h>

#include <algorithm>

#include "backends/net/dates.h"
#include "backends/net/json.h"
#include "base/text.h"

namespace feedfs {
namespace {

void OnElement(void* links, const xmlChar* name, const xmlChar** attributes) {
  const auto text = [](const xmlChar* chars) {
    return std::string_view(reinterpret_cast<const char*>(chars));
  };
  for (; text(name) == "a" && attributes != nullptr && attributes[0] != nullptr; attributes += 2) {
    if (text(attributes[0]) == "href" && attributes[1] != nullptr)
      static_cast<std::vector<std::string>*>(links)->emplace_back(text(attributes[1]));
  }
}

std::vector<std::string> LinksIn(std::string_view html) {
  // Names are bytes in any encoding or none. Escaped, they mean the same in a link and cannot upset the
  // parser.
  std::string plain;
  for (const unsigned char c : html) {
    if ((c >= ' ' && c < 0x7f) || c == '\n' || c == '\r' || c == '\t') {
      plain += static_cast<char>(c);
    } else {
      plain += fmt::format("%{:02X}", c);
    }
  }
  static std::once_flag initialised;
  std::call_once(initialised, xmlInitParser);
  std::vector<std::string> links;
  htmlSAXHandler handler{};
  handler.startElement = OnElement;
  const std::unique_ptr<htmlParserCtxt, decltype(&htmlFreeParserCtxt)> parser(
      htmlCreatePushParserCtxt(&handler, &links, nullptr, 0, nullptr, XML_CHAR_ENCODING_UTF8),
      htmlFreeParserCtxt);
  constexpr int kOptions = HTML_PARSE_RECOVER | HTML_PARSE_NOERROR | HTML_PARSE_NOWARNING | HTML_PARSE_NONET |
                           HTML_PARSE_IGNORE_ENC;
  htmlCtxtUseOptions(parser.get(), kOptions | XML_PARSE_HUGE);
  constexpr size_t kStep = kMiB;
  for (size_t offset = 0; offset < plain.size(); offset += kStep) {
    const size_t size = std::min(kStep, plain.size() - offset);
    htmlParseChunk(parser.get(), plain.data() + offset, static_cast<int>(size),
                   static_cast<int>(offset + size == plain.size()));
  }
  return links;
}

Result<IndexPage> ParseHtml(const Reply& reply, const Url& here) {
  const std::string start = ToLower(reply.body.substr(0, 4 * kKiB));
  IndexPage page{.is_generated = Has(start, "index of ") || Has(start, "directory listing for ")};
  if (!reply.head.MarksItsEnd() && page.is_generated &&
      !Has(ToLower(reply.body.substr(Excess(reply.body.size(), 4 * kKiB))), "</html>"))
    return UnavailableError("the index page ended early");
  const std::string folder = DecodePath(here.path) + (here.path.ends_with('/') ? "" : "/");
  for (const std::string& link : LinksIn(reply.body)) {
    const std::optional<Url> url = here.Follow(link);
    if (!url || url->origin() != here.origin()) continue;
    const std::string path = DecodePath(url->path);
    if (!path.starts_with(folder) || path == folder) continue;
    const std::string name = path.substr(folder.size());
    if (url->query.empty() && name.find('/') >= name.size() - 1) {
      page.children.push_back({name});
    } else {
      page.passed_over.push_back(name);
    }
  }
  return page;
}

Result<IndexPage> ParseJsonIndex(const Reply& reply) {
  const Status other(Code::kInvalid,
                     "the reply is no index page; give the URL of a file, a pattern or an @FILE");
  const JsonValue json = JsonValue::Parse(reply.body);
  if (!json.is_array()) return other;
  IndexPage page{.is_generated = true};
  for (const JsonValue& item : json.items()) {
    const std::string name = item["name"].text();
    const std::string type = item["type"].text();
    if (name.empty() || type.empty() || Has(name, "/")) return other;
    page.children.push_back({type == "directory" ? name + "/" : name,
                             ParseUnsigned(type == "file" ? item["size"].text() : ""),
                             ParseHttpTime(item["mtime"].text())});
  }
  return page;
}

}  // namespace

bool IsHtml(const HttpHead& head) { return Has(ToLower(head.Find("content-type").value_or("")), "html"); }

Result<IndexPage> IndexPage::Parse(const Reply& reply) {
  const std::optional<Url> here = Url::Parse(reply.head.url);
  const std::string start = ToLower(reply.body.substr(0, kKiB));
  if (Has(start, "<listbucketresult") || Has(start, "<listallmybucketsresult"))
    return InvalidError("it is an S3 store; write s3://BUCKET/PREFIX, and give the host with --endpoint-url");
  const bool html = here && (IsHtml(reply.head) || Has(start, "<html"));
  FEEDFS_ASSIGN(IndexPage page, html ? ParseHtml(reply, *here) : ParseJsonIndex(reply));
  std::erase_if(page.children, [](const Child& child) { return child.name == "./" || child.name == "../"; });
  std::ranges::sort(page.children, {}, &Child::name);
  const auto repeats = std::ranges::unique(page.children, {}, &Child::name);
  page.children.erase(repeats.begin(), repeats.end());
  std::erase_if(page.passed_over, [&](const std::string& path) {
    const std::string child = path.substr(0, std::min(path.find('/'), path.size()) + 1);
    return child == "../" || std::ranges::binary_search(page.children, child, {}, &Child::name);
  });
  return page;
}

}  // namespace feedfs
