// Collects plain files and the members of archives, in any order, and writes them as a catalog.
#pragma once

#include "archives/expander.h"
#include "archives/member_reader.h"
#include "catalog/catalog.h"
#include "catalog/listing_spool.h"

namespace feedfs {

// Every Entry that is given to it has its key set.
class ExpandedTree {
 public:
  // `result` is empty, and outlives the tree.
  static Result<std::unique_ptr<ExpandedTree>> Create(Fd scratch, const Fd& result, bool keep_junk);

  Status Add(std::string_view path, const Entry& file);
  Status AddSeekPoints(const SeekPoints& points) { return writer_->AddSeekPoints(points); }
  Status Add(const Entry& archive, const Expander::Contents& contents);
  Status KeepAttachments(const Catalog& from, const Entry& file) {
    return writer_->KeepAttachments(from, file);
  }
  // What `from` left out of the folder `inside`, which is empty or has a slash.
  Status KeepLeftOut(const Catalog& from, const std::string& inside) {
    return writer_->KeepLeftOut(from, inside, "");
  }

  // Files that have one path must have the same bytes, as a licence in every shard does. `from` is the
  // catalog that the entries came from.
  Status Finish(const Catalog& from, const std::vector<Origin>& origins, MemberReader& reader);

 private:
  ExpandedTree(Fd scratch, bool keep_junk) : spool_(std::move(scratch), keep_junk, nullptr) {}
  Result<bool> AreEqual(const Catalog& from, const Entry& a, const Entry& b, MemberReader& reader);

  ListingSpool spool_;
  std::unique_ptr<CatalogWriter> writer_;
  uint64_t compared_ = 0;
  Expander::Tally unexpanded_;
};

}  // namespace feedfs
