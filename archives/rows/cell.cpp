#include "archives/rows/cell.h"

#include <array>

#include "base/path.h"
#include "base/text.h"

namespace feedfs {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view extension;
  std::string_view magic;  // A ? stands for any byte.
  // It is short, or of a container, so a stored path knows better.
  bool is_weak = false;
};

constexpr auto kSignatures = std::to_array<Signature>({
    {".jpg", "\xff\xd8\xff"},
    {".png", "\x89PNG\r\n"},
    {".gif", "GIF8?a"},
    {".webp", "RIFF????WEBP"},
    {".bmp", "BM????\0\0\0\0"sv},
    {".tif", "II*\0"sv, true},
    {".tif", "MM\0*"sv, true},
    {".tif", "II+\0"sv, true},
    {".jp2", "\0\0\0\x0cjP  "sv},
    {".jxl", "\0\0\0\x0cJXL "sv},
    {".exr", "v/1\x01"},
    {".ppm", "P6\n", true},
    {".pgm", "P5\n", true},
    {".avif", "????ftypavi"},
    {".heic", "????ftyphei"},
    {".m4a", "????ftypM4A"},
    {".mov", "????ftypqt"},
    {".mp4", "????ftyp", true},
    {".mkv", "\x1a\x45\xdf\xa3", true},
    {".avi", "RIFF????AVI "},
    {".wav", "RIFF????WAVE"},
    {".wav", "RF64????WAVE"},
    {".flac", "fLaC"},
    {".aiff", "FORM????AIF"},
    {".opus", "OggS????????????????????????OpusHead"},
    {".ogg", "OggS", true},
    {".mp3", "ID3", true},
    {".mp3", "\xff\xfb", true},
    {".mp3", "\xff\xf3", true},
    {".mp3", "\xff\xe3", true},
    {".mid", "MThd"},
    {".pdf", "%PDF-"},
    {".npy", "\x93NUMPY"},
    {".glb", "glTF"},
    {".ply", "ply\n"},
    {".h5", "\x89HDF", true},
    {".zip", "PK\3\4", true},
    {".gz", "\x1f\x8b\x08", true},
});

// Empty unless it looks like one.
std::string StoredExtensionOf(std::string_view path) {
  constexpr size_t kLongest = 12;
  const std::string name = ToLower(NameOf(path));
  if (name.ends_with(".nii.gz")) return ".nii.gz";
  const std::string_view extension = ExtensionOf(name);
  const bool is_plain = extension.size() > 1 && extension.size() <= kLongest &&
                        HasOnly(extension.substr(1), "abcdefghijklmnopqrstuvwxyz0123456789") &&
                        !HasOnly(extension, ".0123456789");
  return std::string(is_plain ? extension : "");
}

}  // namespace

Cell Cell::Of(std::string_view head, std::span<const Step> steps) {
  const auto* signature = std::ranges::find_if(kSignatures, [&](const Signature& known) {
    return std::ranges::equal(known.magic, head.substr(0, known.magic.size()),
                              [](char wanted, char byte) { return wanted == '?' || wanted == byte; });
  });
  Encoder out;
  // An empty value must not pass for the one that begins where it lies.
  if (steps.back().size == 0) Step().EncodeTo(out);
  for (const Step& step : steps.first(steps.back().size == 0 ? 0 : steps.size())) step.EncodeTo(out);
  return {.size = steps.back().size,
          .extension = std::string(signature == kSignatures.end() ? "" : signature->extension),
          .steps = out.Take()};
}

void Cell::EncodeTo(Encoder& out) const {
  out.Varint(begins_row ? 1 : 0).Varint(size).String(extension).String(steps);
}

Cell Cell::DecodeFrom(Decoder& in) {
  return {in.Varint() != 0, in.Varint(), std::string(in.String()), std::string(in.String())};
}

std::string Cell::ExtensionFor(std::string_view stored_path) const {
  const auto* signature = std::ranges::find(kSignatures, extension, &Signature::extension);
  if (signature != kSignatures.end() && !signature->is_weak) return extension;
  return FirstOf({StoredExtensionOf(stored_path), extension, ".bin"});
}

}  // namespace feedfs
