#include "project/alternative.h"

#include "spec/gpu.h"
#include "util/hash.h"

namespace provision {

std::optional<Alternative> Alternative::parse(std::string_view text) {
  Alternative alternative;
  for (const std::string& part : words(text, "-")) {
    if (includes(Strings{"cpu", "rocm", "xpu"}, part)) {
      alternative.backend = Backend::parse(part).value();
    } else if (part.starts_with("cu") && all_digits(part.substr(2))) {
      alternative.backend = Backend::cuda(part.substr(2));
    } else if (part.starts_with("glibc")) {
      alternative.glibc = Version::of(after(part, "glibc")).str();
    } else if (const auto arch = Arch::parse_gpu(part)) {
      alternative.gpus.push_back(*arch);
    }
  }
  if (alternative.str() != text) return std::nullopt;
  return alternative;
}

std::string Alternative::str() const {
  Strings parts;
  if (!backend.empty()) parts.push_back(backend.variant());
  append(parts, each_of(gpus, &Arch::word));
  if (!glibc.empty()) parts.push_back("glibc" + glibc);
  return join(parts, "-");
}

std::string Alternative::base_name_of(const std::string& own_name) const {
  return empty() ? own_name : own_name.substr(0, own_name.rfind('/'));
}

std::string Alternative::digest_under(const std::string& base_digest) const {
  return sha256_of(base_digest + "\n" + str());
}

}  // namespace provision
