#include "backends/listing/pattern_source.h"

#include <algorithm>

#include "base/units.h"

namespace feedfs {
namespace {

// So few are listed one by one, since what lies beside them may be far more.
constexpr size_t kFewNames = 8;

// Passes on what `names`, which are sorted, name or hold.
class Filter : public ListSink {
 public:
  Filter(ListSink& next, std::span<const std::string> names)
      : next_(next), names_(names), found_(names.size()) {}

  Status Add(std::span<const ListedObject> objects) override {
    std::vector<ListedObject> kept;
    for (const ListedObject& object : objects) {
      const std::string_view path = object.path;
      bool named = Find(path);
      for (size_t slash = path.find('/'); slash != std::string_view::npos; slash = path.find('/', slash + 1))
        named = Find(path.substr(0, slash)) || named;
      if (named) kept.push_back(object);
    }
    return next_.Add(kept);
  }
  void Restart() override {
    restarted = true;
    found_.assign(found_.size(), false);
    next_.Restart();
  }
  void NoteRoot(const std::string& root) override { next_.NoteRoot(root); }
  std::string wanted_prefix() const override {
    return {names_.front().begin(), std::ranges::mismatch(names_.front(), names_.back()).in1};
  }
  std::span<const std::string> wanted_names() const override { return names_; }

  Status CheckAllFound(const std::string& folder) const {
    const auto missing = static_cast<size_t>(std::count(found_.begin(), found_.end(), false));
    if (missing == 0) return {};
    return NotFoundError(
        "there is nothing at {}{}{}; check the pattern's range and zeros (a brace that is "
        "part of a name is written \\{{)",
        folder, names_[std::find(found_.begin(), found_.end(), false) - found_.begin()],
        missing > 1 ? ", nor at " + FormatCount(missing - 1, "other name") : "");
  }

  bool restarted = false;

 private:
  bool Find(std::string_view name) {
    const auto place = std::ranges::lower_bound(names_, name, std::less());
    if (place == names_.end() || *place != name) return false;
    found_[place - names_.begin()] = true;
    return true;
  }

  ListSink& next_;
  const std::span<const std::string> names_;
  std::vector<bool> found_;
};

class PatternSource : public Source {
 public:
  PatternSource(std::unique_ptr<Source> folder, const std::string& pattern, std::vector<std::string> names,
                bool narrows)
      : folder_(std::move(folder)),
        start_(folder_->name() + (folder_->name().ends_with('/') ? "" : "/")),
        name_(start_ + pattern),
        names_(std::move(names)),
        narrows_(narrows) {}

  const std::string& name() const override { return name_; }
  const std::string& store() const override { return folder_->store(); }
  bool IsOfThisMachine(const ObjectRef& object) override { return folder_->IsOfThisMachine(object); }
  SourceSettings settings() const override { return folder_->settings(); }
  std::string credentials() const override { return folder_->credentials(); }

  Result<std::string> List(ListSink& sink) override {
    std::string root;
    size_t step = narrows_ && names_.size() <= kFewNames ? 1 : names_.size();
    for (size_t begin = 0; begin < names_.size();) {
      Filter filter(sink, std::span(names_).subspan(begin, step));
      FEEDFS_ASSIGN(root, folder_->List(filter));
      FEEDFS_TRY(filter.CheckAllFound(start_));
      begin += step;
      if (!filter.restarted || begin == step) continue;
      // The earlier names' objects were forgotten too.
      sink.Restart();
      begin = 0;
      step = names_.size();
    }
    return root;
  }

  void Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink) override {
    folder_->Read(object, range, std::move(sink));
  }
  void Stop() override { folder_->Stop(); }

 private:
  const std::unique_ptr<Source> folder_;
  const std::string start_;
  const std::string name_;
  const std::vector<std::string> names_;
  const bool narrows_;
};

}  // namespace

std::unique_ptr<Source> NewPatternSource(std::unique_ptr<Source> folder, const std::string& pattern,
                                         std::vector<std::string> names, bool narrows) {
  for (std::string& name : names) {
    if (name.ends_with('/')) name.pop_back();
  }
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return std::make_unique<PatternSource>(std::move(folder), pattern, std::move(names), narrows);
}

}  // namespace feedfs
