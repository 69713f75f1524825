#include "spec/index_address.h"

#include "spec/torch.h"
#include "util/text.h"

namespace provision {

bool is_pypi(const Url& url) {
  return url.host == "pypi.org" || url.host == "pypi.python.org";
}

bool is_on_pytorch_index(const Url& url) {
  return url.host == Url::of(pytorch_index_url).host ||
         ((has(url.path, "/whl/") || has(url.shown(), "pytorch")) &&
          (url.file_name().starts_with("torch_") || !url.file_name().ends_with(".html")));
}

bool is_same_index(const std::string& a, const std::string& b) {
  const auto plain = [](const std::string& address) {
    const auto url = Url::parse(address);
    return url ? (*url / "").shown() : address;
  };
  return plain(a) == plain(b);
}

std::string name_for_address(const std::string& address) {
  const auto url = Url::parse(address);
  std::string name = url && !url->is_file() ? url->hostname() : after_last(address, '/');
  std::ranges::replace_if(
      name, [](char c) { return !is_alnum(c); }, '-');
  name = lower(join(words(name, "-"), "-"));
  return name.empty() ? "local" : name;
}

}  // namespace provision
