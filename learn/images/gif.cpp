// A GIF's first frame. giflib's own loop would keep every frame, and demand the trailer.
#include <gif_lib.h>

#include <algorithm>
#include <cstring>

#include "learn/images/readers.h"

namespace feedfs {
namespace {

int ReadGifBytes(GifFileType* gif, GifByteType* buffer, int size) {
  std::string_view& rest = *static_cast<std::string_view*>(gif->UserData);
  const size_t count = rest.copy(reinterpret_cast<char*>(buffer), size);
  rest.remove_prefix(count);
  return static_cast<int>(count);
}

// Returns the colour that surrounds the frame: its transparent one, or else the first. None if it is damaged.
std::optional<int> SeekFirstFrame(GifFileType* gif) {
  GraphicsControlBlock control{};
  GifRecordType record = UNDEFINED_RECORD_TYPE;
  while (DGifGetRecordType(gif, &record) == GIF_OK && record == EXTENSION_RECORD_TYPE) {
    int code = 0;
    GifByteType* block = nullptr;
    if (DGifGetExtension(gif, &code, &block) != GIF_OK) return std::nullopt;
    if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr) DGifExtensionToGCB(*block, block + 1, &control);
    while (block != nullptr) {
      if (DGifGetExtensionNext(gif, &block) != GIF_OK) return std::nullopt;
    }
  }
  if (record != IMAGE_DESC_RECORD_TYPE || DGifGetImageDesc(gif) != GIF_OK) return std::nullopt;
  return std::max(0, control.TransparentColor);
}

}  // namespace

Result<Image> DecodeGif(std::string_view bytes) {
  const std::unique_ptr<GifFileType, void (*)(GifFileType*)> gif(
      DGifOpen(&bytes, ReadGifBytes, nullptr), [](GifFileType* file) { DGifCloseFile(file, nullptr); });
  const std::optional<int> surround = gif ? SeekFirstFrame(gif.get()) : std::nullopt;
  if (!surround) return DamagedImage("GIF");
  const GifImageDesc& frame = gif->Image;
  FEEDFS_ASSIGN(Image image, BlankImage(std::max(gif->SWidth, frame.Left + frame.Width),
                                        std::max(gif->SHeight, frame.Top + frame.Height), "GIF"));
  std::vector<GifPixelType> indices(image.rgb.size() / 3, *surround);
  // The first row and the step of each pass.
  using Passes = std::vector<std::pair<int, int>>;
  for (const auto& [first, step] :
       frame.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}}) {
    for (int row = first; row < frame.Height && frame.Width > 0; row += step) {
      if (DGifGetLine(gif.get(), &indices[(frame.Top + row) * image.width + frame.Left], frame.Width) !=
          GIF_OK)
        return DamagedImage("GIF");
    }
  }
  std::array<GifColorType, 256> colours{};
  const ColorMapObject* palette = frame.ColorMap != nullptr ? frame.ColorMap : gif->SColorMap;
  for (uint8_t grey = 0; palette == nullptr && ++grey != 0;) colours[grey] = {grey, grey, grey};
  if (palette != nullptr) std::copy_n(palette->Colors, palette->ColorCount, colours.begin());
  for (size_t i = 0; i < indices.size(); ++i) std::memcpy(&image.rgb[3 * i], &colours[indices[i]], 3);
  return image;
}

}  // namespace feedfs
