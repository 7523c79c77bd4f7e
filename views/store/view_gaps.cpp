#include "views/store/view_gaps.h"

#include "base/compression.h"
#include "views/store/stored_values.h"

namespace feedfs {

std::string ViewGaps::Encode(const FileSet& files, const Selection& selection) {
  Encoder out;
  files.paths.Gather(selection.lacking).EncodeTo(out);
  for (const auto& [table, keys] : files.stray_rows) keys.EncodeTo(out.String(table));
  return Compress(out.bytes());
}

Result<ViewGaps> ViewGaps::Of(const Catalog& catalog) {
  FEEDFS_ASSIGN(const std::string_view attachment, catalog.Attachment(kAttachment));
  if (attachment.empty()) return ViewGaps();
  const std::string bytes = Decompress(attachment, kMaxAttachmentSize).value_or("");
  Decoder in(bytes);
  ViewGaps gaps{.lacking = StringList::DecodeFrom(in)};
  while (in.ok() && !in.rest().empty())
    gaps.stray_rows.push_back({std::string(in.String()), StringList::DecodeFrom(in)});
  if (!in.ok()) return CorruptError("the view is damaged; create it again");
  return gaps;
}

}  // namespace feedfs
