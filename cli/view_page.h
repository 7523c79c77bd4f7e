// A view as one web page that needs nothing else, and runs no script.
#pragma once

#include <string>
#include <vector>

#include "check/findings.h"
#include "cli/shown_view.h"
#include "learn/thumbnails.h"

namespace feedfs {

// What every such page begins with, and no other file is likely to.
inline constexpr std::string_view kPageStart = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
)";

Result<std::string> RenderViewPage(const ShownView& shown, const std::optional<CheckReport>& check,
                                   const std::vector<Gallery>& galleries);

}  // namespace feedfs
