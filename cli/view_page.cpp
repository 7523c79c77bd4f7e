#include "cli/view_page.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "backends/net/crypto.h"
#include "base/text.h"

namespace feedfs {
namespace {

constexpr std::string_view kPageHead = R"(<style>
:root { color-scheme: light dark; --view: #2f7bd9; --source: #9996; --faint: #8883 }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 66rem; margin: 2rem auto; padding: 0 1rem }
h1, h3, p, li, td:first-child { overflow-wrap: anywhere }
h1 { margin-bottom: 0 } h2 { margin-top: 2.2rem } h3 { margin: 1.2rem 0 .4rem; font-size: 1rem }
pre { background: var(--faint); padding: .7rem 1rem; border-radius: 6px; white-space: pre-wrap; overflow-wrap: anywhere }
.wide { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .6rem; text-align: right; white-space: nowrap; border-bottom: 1px solid var(--faint) }
tr > :first-child { text-align: left; white-space: normal; min-width: 6rem }
tr > :last-child { text-align: left; width: 28%; min-width: 8rem }
.counts { width: auto } .counts tr > :last-child { text-align: right; width: auto; min-width: 0 }
.bad { color: #d9480f; font-weight: 600 } summary { font-weight: 600; cursor: pointer } ul { margin: .2rem 0 .7rem }
.bar { height: 7px; margin: 2px 0; background: var(--view) } .bar.source { background: var(--source) }
th .bar { display: inline-block; width: 1rem; margin-right: .3rem }
.gallery { display: flex; flex-wrap: wrap; gap: 6px }
figure { margin: 0; width: 80px }
figure img, .missing { display: block; width: 80px; height: 80px; object-fit: contain; background: var(--faint); overflow: hidden }
figcaption, .missing { font-size: 11px } figcaption { white-space: nowrap; overflow: hidden; text-overflow: ellipsis }
</style>
)";

// For an element or a quoted attribute.
std::string AsHtml(std::string_view text) {
  std::string html;
  for (const char c : Printable(text)) {
    if (!Has("&<>\"'", c)) {
      html.push_back(c);
    } else {
      html += fmt::format("&#{};", int{c});
    }
  }
  return html;
}

std::string LabelAsHtml(std::string_view label) {
  return label.empty() ? "<i>no label</i>" : "<bdi>" + AsHtml(label) + "</bdi>";
}

double ShareOf(uint64_t part, uint64_t whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<uint64_t>(whole, 1));
}

std::string Bar(double share, std::string_view kind = "") {
  return fmt::format(R"(<div class="bar{}" style="width:{:.1f}%"></div>)", kind, 100 * share);
}

// The bars are each label's share of its own whole, so that a view in proportion has bars of one length.
std::string LabelTable(const Entry& root, const LabelProfile& profile) {
  double longest = 1e-9;
  for (const LabelProfile::Label& label : profile.labels)
    longest = std::max(
        {longest, ShareOf(label.kept.files, root.files), ShareOf(label.source.files, profile.source.files)});
  std::string html =
      R"(<div class="wide"><table id="labels"><tr><th>Label<th>Files<th>In the source<th>Kept<th>Size<th>In the source<th>)"
      R"(<span class="bar"></span>Share of the view<br><span class="bar source"></span>Share of the source)";
  for (const auto& [name, kept, source, examples] : profile.labels) {
    html += fmt::format("\n<tr><td>{}<td>{}<td>{}<td>{:.1f}%<td>{}<td>{}<td>{}{}", LabelAsHtml(name),
                        FormatCount(kept.files), FormatCount(source.files),
                        100 * ShareOf(kept.files, source.files), FormatSize(kept.bytes),
                        FormatSize(source.bytes), Bar(ShareOf(kept.files, root.files) / longest),
                        Bar(ShareOf(source.files, profile.source.files) / longest, " source"));
  }
  html += "</table></div>\n";
  if (profile.source_labels > profile.labels.size())
    html += fmt::format("<p>The source has {} more.</p>\n",
                        FormatCount(profile.source_labels - profile.labels.size(), "label"));
  return html;
}

std::string CountTable(std::string_view heading, const LabelCounts& counts) {
  uint64_t most = 0;
  for (const auto& [name, files] : counts) most = std::max(most, files);
  std::string html = fmt::format("<table><tr><th>{}<th>Files<th>", heading);
  for (const auto& [name, files] :
       std::span(counts).first(std::min(counts.size(), LabelProfile::kMostLabels)))
    html += fmt::format("\n<tr><td>{}<td>{}<td>{}", LabelAsHtml(name), FormatCount(files),
                        Bar(ShareOf(files, most)));
  return html + "</table>\n";
}

std::string PartTable(const ShownView& shown) {
  std::string html = R"(<div class="wide"><table id="parts" class="counts"><tr><th>Label)";
  for (const auto& [part, files] : shown.counts.parts) html += "<th>" + AsHtml(part);
  const LabelCounts& labels = shown.description.labels;
  for (const auto& [label, files] :
       std::span(labels).first(std::min(labels.size(), LabelProfile::kMostLabels))) {
    html += "\n<tr><td>" + LabelAsHtml(label);
    const auto& in_parts = shown.counts.by_label.at(label);
    for (const auto& [part, all] : shown.counts.parts)
      html += in_parts.contains(part) ? "<td>" + FormatCount(in_parts.at(part)) : R"(<td class="bad">0)";
  }
  return html + "</table></div>\n";
}

std::string CheckSection(const ShownView& shown, const std::optional<CheckReport>& check) {
  if (!check) {
    return fmt::format(
        "<p>These files have not been checked. Run <code>feedfs check {}</code>, and make this page "
        "again.</p>\n",
        shown.is_stored ? AsHtml(ShellQuote(std::string(kViewScheme) + shown.name)) : "SOURCE");
  }
  const uint64_t total = std::accumulate(check->counts.begin(), check->counts.end(), uint64_t{0});
  std::string html = fmt::format(
      "<p>On {:%Y-%m-%d at %H:%M} UTC, <code>feedfs check{}</code> found {}.</p>\n",
      fmt::gmtime(check->checked_at / 1000), check->is_quick ? " --quick" : "",
      total == 0 ? "no problem" : R"(<span class="bad">)" + FormatCount(total, "problem") + "</span>");
  for (size_t kind = 0; kind < check->counts.size(); ++kind) {
    if (check->counts[kind] == 0) continue;
    constexpr uint64_t kMostUnfolded = 10;
    html += fmt::format(R"(<details id="{}"{}><summary>{}: {}</summary><ul>)", kProblemTexts[kind].key,
                        check->counts[kind] <= kMostUnfolded ? " open" : "", kProblemTexts[kind].title,
                        FormatCount(check->counts[kind]));
    uint64_t listed = 0;
    for (const Finding& finding : check->findings) {
      if (static_cast<size_t>(finding.problem) != kind) continue;
      html +=
          fmt::format("\n<li><code><bdi>{}</bdi></code>: {}", AsHtml(finding.path), AsHtml(finding.detail));
      ++listed;
    }
    if (listed < check->counts[kind])
      html += fmt::format("\n<li>and {} more", FormatCount(check->counts[kind] - listed));
    html += "</ul></details>\n";
  }
  return html;
}

Result<LabelCounts> CountBySize(const Catalog& view) {
  std::array<uint64_t, 64> by_bits{};
  FEEDFS_TRY(view.ForEachFile(kRootEntry, view.root().end, [&](const Entry& file, std::string_view) {
    return ++by_bits.at(std::bit_width(file.size)) > 0;
  }));
  LabelCounts counts;
  for (size_t bits = 0; bits < by_bits.size(); ++bits) {
    if (by_bits[bits] == 0) continue;
    const uint64_t limit = uint64_t{1} << bits;
    counts.emplace_back(bits == 0 ? "empty" : FormatSize(limit / 2) + " to " + FormatSize(limit),
                        by_bits[bits]);
  }
  return counts;
}

std::string Figure(const Thumbnail& thumbnail) {
  const std::string path = AsHtml(thumbnail.path);
  return fmt::format(
      R"(<figure title="{}, {}{}">{}<figcaption>{}</figcaption></figure>)"
      "\n",
      path, FormatSize(thumbnail.size), thumbnail.jpeg.empty() ? ": " + AsHtml(thumbnail.problem) : "",
      thumbnail.jpeg.empty()
          ? fmt::format(R"(<div class="missing">{}</div>)", AsHtml(thumbnail.problem))
          : fmt::format(R"(<img alt="{}" src="data:image/jpeg;base64,{}">)", path, Base64(thumbnail.jpeg)),
      AsHtml(NameOf(thumbnail.path)));
}

}  // namespace

Result<std::string> RenderViewPage(const ShownView& shown, const std::optional<CheckReport>& check,
                                   const std::vector<Gallery>& galleries) {
  const std::string& name = shown.name;
  const Catalog& view = shown.catalog();
  const ViewDescription& description = shown.description;
  const Entry& root = view.root();
  const LabelProfile& profile = description.profile;
  std::string html = fmt::format("{0}<title>{1}</title>\n<h1>{1}</h1>\n<p>{2}, {3}",
                                 std::string(kPageStart).append(kPageHead), AsHtml(name),
                                 FormatCount(root.files, "file"), FormatSize(root.size));
  if (profile.source.files > 0)
    html += fmt::format(", from a source of {}, {}", FormatCount(profile.source.files, "file"),
                        FormatSize(profile.source.bytes));
  html += ".</p>\n<pre>feedfs view create " + (shown.is_stored ? AsHtml(ShellQuote(name)) : "NAME");
  for (const std::string& word : description.recipe.Spell()) html += " \\\n    " + AsHtml(word);
  html += "</pre>\n<h2>Check</h2>\n" + CheckSection(shown, check);
  if (description.labels.size() != 1 || !description.labels.front().first.empty())
    html += "<h2>Labels</h2>\n" +
            (profile.source.files > 0 ? LabelTable(root, profile) : CountTable("Label", description.labels));
  if (profile.source.files == 0 && shown.is_stored)
    html += "<p>'feedfs view refresh' adds the source's counts.</p>\n";
  if (shown.counts.parts.size() > 1 && !shown.counts.by_label.empty())
    html += "<h2>Labels by part</h2>\n" + PartTable(shown);
  FEEDFS_ASSIGN(const LabelCounts sizes, CountBySize(view));
  html += "<h2>Sizes</h2>\n" + CountTable("Size", sizes);
  if (!galleries.empty()) html += "<h2>Images, drawn at random</h2>\n";
  for (const Gallery& gallery : galleries) {
    if (galleries.size() > 1 || !gallery.label.empty())
      html += "<h3>" + LabelAsHtml(gallery.label) + "</h3>\n";
    html += "<div class=\"gallery\">\n";
    for (const Thumbnail& thumbnail : gallery.thumbnails) html += Figure(thumbnail);
    html += "</div>\n";
  }
  return html + "</html>\n";
}

}  // namespace feedfs
