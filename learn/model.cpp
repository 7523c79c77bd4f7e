#include "learn/model.h"

#include <fcntl.h>

#include "base/text.h"
#include "learn/wire.h"
#include "views/select/npy.h"

namespace feedfs {
namespace {

Result<Hash128> HashOfModel(const std::string& path) {
  const Result<Fd> file = OpenFile(path, O_RDONLY);
  const Result<Mapping> mapping = file.ok() ? Mapping::Of(*file) : file.status();
  if (mapping.ok()) return HashTo128(mapping->bytes());
  return mapping.status().WithMessage(
      "cannot read the model " + (file.ok() ? path : file.status().message()) +
      "; --model is a file, which this makes: python -m feedfs export-model NAME -o FILE");
}

}  // namespace

Result<std::unique_ptr<Model>> Model::Start(const std::string& path, const std::string& device,
                                            const Preprocessing::Flags& flags) {
  FEEDFS_ASSIGN(const Hash128 file_hash, HashOfModel(path));
  std::unique_ptr<Model> model(new Model());
  FEEDFS_TRY(model->process_.Spawn({wire::kServe, path, device}));
  FEEDFS_ASSIGN(const std::string greeting, model->process_.Receive());
  const auto [device_name, settings] = SplitAt(greeting, '\n');
  model->device_ = device_name;
  FEEDFS_ASSIGN(model->preprocessing_, Preprocessing::From(settings, flags));
  model->identity_ = HashTo128(file_hash.ToHex() + model->preprocessing_.Describe());
  FEEDFS_ASSIGN(const std::string row, model->Embed(std::string(model->preprocessing_.bytes(), '\0')));
  model->width_ = row.size() / sizeof(float);
  if (model->width_ > 0 && model->width_ <= kWidestRow) return model;
  return InvalidError("the model gives {} for an image, and the limit is {}; export one that ends in pooling",
                      FormatCount(model->width_, "number"), FormatCount(kWidestRow));
}

Result<std::string> Model::Embed(std::string_view images) {
  process_.Send(preprocessing_, images, "");
  FEEDFS_ASSIGN(std::string rows, process_.Receive());
  if (width_ == 0 || rows.size() == images.size() / preprocessing_.bytes() * width_ * sizeof(float))
    return rows;
  return InvalidError("the width of the model's rows depends on the batch; give --batch-size 1");
}

}  // namespace feedfs
