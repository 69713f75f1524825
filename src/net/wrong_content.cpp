#include "net/wrong_content.h"

#include "util/text.h"

namespace provision {

std::optional<WrongContent> WrongContent::of(std::string_view head, const Url& url) {
  const std::string text = lower(trim(head.substr(0, head_size)));
  if (text.starts_with("version https://git-lfs")) {
    return WrongContent(fmt::format("{} is a Git LFS pointer, not the file", url.shown()),
                        url.is_file()
                            ? "run `git lfs pull`"
                            : "use the link that downloads the file itself (resolve/ on Hugging "
                              "Face, media.githubusercontent.com on GitHub)");
  }
  if (text.starts_with('<') && (has(text, "<html") || has(text, "<!doctype html"))) {
    return WrongContent(
        fmt::format("{} is an HTML page, not the file", url.shown()),
        "use the direct download link; a login page or a captive proxy can also cause this");
  }
  return std::nullopt;
}

void reject_wrong_content(const ByteReader& source, const Url& url) {
  const std::string head =
      source.read(0, std::min<uint64_t>(source.size(), WrongContent::head_size));
  if (const auto wrong = WrongContent::of(head, url)) throw WrongContent(*wrong);
}

}  // namespace provision
