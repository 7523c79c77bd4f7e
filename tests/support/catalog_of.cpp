// Apart from the other helpers, so that the tests of the lower layers link without the catalog.
#include "catalog/listing_spool.h"
#include "tests/support/support.h"

namespace feedfs::test {

std::unique_ptr<Catalog> CatalogOf(const std::vector<ListedObject>& objects, bool keep_junk) {
  ListingSpool spool(Must(OpenScratchFile("")), keep_junk, nullptr);
  for (size_t at = 0; at < objects.size(); at += 7) {
    EXPECT_OK(spool.Add(std::span(objects).subspan(at, std::min<size_t>(7, objects.size() - at))));
  }
  const Fd file = Must(OpenScratchFile(""));
  const auto writer = Must(CatalogWriter::Create(file));
  EXPECT_OK(spool.WriteTo(*writer));
  EXPECT_OK(writer->Finish({.source = "test", .origins = {{.root = "root/"}}}));
  return Must(Catalog::Open(file));
}

}  // namespace feedfs::test
