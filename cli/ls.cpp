// feedfs ls
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "dataset/dataset.h"

namespace feedfs {
namespace {

using Json = nlohmann::ordered_json;

class Printer {
 public:
  explicit Printer(const ListArguments& arguments) : arguments_(arguments) {}
  ~Printer() {
    if (escaped_ == 0) return;
    LogInfo(FormatCount(escaped_, "path") + " had to be escaped; --null and --json give them exactly");
  }

  // `fields` is called only for JSON. Returns whether stdout still takes output.
  template <typename Fields>
  bool Print(std::string_view path, const Fields& fields) {
    if (arguments_.json) {
      Json record = {{"path", path}};
      if (!IsUtf8(path)) record["path_hex"] = Hex(path);
      record.update(fields());
      return Write(record.dump(-1, ' ', terminal_, Json::error_handler_t::replace), '\n');
    }
    if (arguments_.null) return Write(path, '\0');
    if (!terminal_ && !Has(path, '\n')) return Write(path, '\n');
    const std::string printable = Printable(path);
    escaped_ += printable != path ? 1 : 0;
    return Write(printable, '\n');
  }

 private:
  static bool Write(std::string_view text, char end) {
    return std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::putchar(end) != EOF;
  }

  const ListArguments& arguments_;
  const bool terminal_ = isatty(STDOUT_FILENO) != 0;
  uint64_t escaped_ = 0;
};

}  // namespace

Status RunList(const ListArguments& arguments) {
  FEEDFS_ASSIGN(Recipe recipe, RecipeOf(arguments.dataset));
  FEEDFS_ASSIGN(const auto dataset, Dataset::Load(std::move(recipe), arguments.dataset));
  const Catalog& catalog = dataset->catalog();
  if (catalog.root().files == 0 && dataset->loaded().uri.empty()) LogInfo("no file is left");
  Printer printer(arguments);
  if (!arguments.left_out) {
    return catalog.ForEachFile(kRootEntry, catalog.root().end, [&](const Entry& file, std::string_view path) {
      return printer.Print(path, [&] {
        return Json{
            {"size", file.size}, {"mtime", file.mtime_ns / kNanosPerSecond}, {"version", file.version}};
      });
    });
  }
  for (size_t reason = 0; reason < kLeftOutTexts.size(); ++reason) {
    FEEDFS_TRY(catalog.ForEachLeftOut(static_cast<LeftOut>(reason), [&](std::string_view path) {
      return printer.Print(path, [&] { return Json{{"reason", kLeftOutTexts[reason].key}}; });
    }));
  }
  return {};
}

}  // namespace feedfs
