#include "catalog/file_identity.h"

#include "backends/web/web_version.h"
#include "base/coding.h"
#include "base/text.h"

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
    for (const Step& step : member.steps) out.Varint(step.offset).Raw(step.state);
  }
  return HashTo128(out.bytes());
}

uint64_t IdentifyContent(const Catalog& catalog, std::span<const Origin> origins, const Entry& file,
                         std::string_view path) {
  if (file.size == 0) return 0;
  if (file.is_inline) return HashTo64(file.version);
  std::string_view version = ValidatorOf(file.version);
  if (!file.member.empty()) {
    // Of a tar's members, only a link shows it, by lying where its target does.
    const Step step = Member::Decode(file.member).value().steps.back();
    return step.in_zip ? HashTo64(Encoder().Fixed32(step.crc).bytes(), file.size)
                       : IdentifyFile(catalog, origins, file, path).low;
  }
  if (file.content != 0) return file.content + file.size;
  // A gated repository on the Hub gives every file its commit in place of a blob.
  const auto [blob, commit] = SplitAt(version, '@');
  const bool is_blob = version.starts_with(kGitVersionMark) && !blob.ends_with(commit);
  if (version.starts_with(kETagMark)) version.remove_prefix(kETagMark.size());
  const bool is_digest = is_blob || IsHashed(version) || IsDigestETag(version, file.size);
  return is_digest ? HashTo64(WithoutCommit(version), file.size) : 0;
}

}  // namespace feedfs
