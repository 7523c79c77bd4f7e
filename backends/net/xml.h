// What the stores that answer in XML have in common.
#pragma once

#include <pugixml.hpp>
#include <string>

namespace feedfs {

// Parses in place, so `body` must outlive `document`. False if it is not well-formed.
bool LoadXml(std::string& body, pugi::xml_document& document);

struct XmlError {
  std::string code;
  std::string message;  // Its first line.
  std::string region;
};

// Fields that `body` lacks are empty.
XmlError ParseXmlError(std::string body);

}  // namespace feedfs
