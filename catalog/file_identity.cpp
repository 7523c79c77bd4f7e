#include "catalog/file_identity.h"

#include "backends/http_version.h"
#include "base/coding.h"

namespace feedfs {

Hash128 IdentifyFile(const Catalog& catalog, std::span<const Origin> origins, const Entry& file,
                     std::string_view path) {
  Encoder out;
  out.String(origins[file.origin].address.store).String(catalog.ObjectOf(file, path).key);
  // Lists of URLs may give one path to different ones.
  out.Raw(UrlPartOf(file.version));
  if (!file.member.empty()) {
    out.String(WithoutCommit(file.version));
    const Member member = Member::Decode(file.member).value();
    for (const Step& step : member.steps) out.Varint(step.offset);
  }
  return HashTo128(out.bytes());
}

}  // namespace feedfs
