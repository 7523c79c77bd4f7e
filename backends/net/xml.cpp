#include "backends/net/xml.h"

#include "base/text.h"

namespace feedfs {

bool LoadXml(std::string& body, pugi::xml_document& document) {
  // Keys may consist of spaces or hold line ends, so neither is touched.
  constexpr unsigned kFlags = pugi::parse_cdata | pugi::parse_escapes | pugi::parse_ws_pcdata_single;
  return static_cast<bool>(
      document.load_buffer_inplace(body.data(), body.size(), kFlags, pugi::encoding_utf8));
}

XmlError ParseXmlError(std::string body) {
  constexpr size_t kMaxFieldSize = 600;
  pugi::xml_document document;
  LoadXml(body, document);
  const pugi::xml_node wrapped = document.child("ErrorResponse").child("Error");
  const pugi::xml_node error = wrapped.empty() ? document.child("Error") : wrapped;
  // Azure puts a request's id and time on further lines.
  const auto field = [&](const char* name) {
    return std::string(SplitAt(Trim(error.child_value(name)), '\n').first.substr(0, kMaxFieldSize));
  };
  return {field("Code"), field("Message"), field("Region")};
}

}  // namespace feedfs
