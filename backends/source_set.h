// The sources that one command reads from, as one ByteSource.
#pragma once

#include <memory>
#include <vector>

#include "backends/source.h"

namespace feedfs {

// Sources are added by one thread, before any is read through the set.
class SourceSet : public ByteSource {
 public:
  // Returns its number. One that is the same dataset as an earlier one is dropped in favour of that.
  uint32_t Add(std::unique_ptr<Source> source) {
    for (uint32_t number = 0; number < sources_.size(); ++number) {
      if (sources_[number]->address().identity() == source->address().identity()) return number;
    }
    sources_.push_back(std::move(source));
    return sources_.size() - 1;
  }
  Source& operator[](uint32_t number) const { return *sources_.at(number); }
  uint32_t size() const { return sources_.size(); }

  const std::string& StoreOf(const ObjectRef& object) const override {
    return (*this)[object.source].store();
  }
  bool IsOfThisMachine(const ObjectRef& object) override {
    return (*this)[object.source].IsOfThisMachine(object);
  }
  void Read(const ObjectRef& object, ByteRange range, std::shared_ptr<ReadSink> sink) override {
    (*this)[object.source].Read(object, range, std::move(sink));
  }
  void Stop() override {
    for (const std::unique_ptr<Source>& source : sources_) source->Stop();
  }

 private:
  std::vector<std::unique_ptr<Source>> sources_;
};

}  // namespace feedfs
