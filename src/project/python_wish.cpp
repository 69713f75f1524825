#include "project/python_wish.h"

#include "util/text_file.h"
#include "wheel/metadata.h"

namespace provision {

PythonWish PythonWish::of(const Manifest& manifest, const Location& location, Reporter& reporter) {
  PythonWish wish;
  if (location.is_remote()) return wish;
  const std::string own = OwnFile::of(manifest).path;
  Strings files{own};
  for (const Editable& editable : manifest.editables)
    add_unique(files, (fs::path(editable.path) / "pyproject.toml").lexically_normal());
  for (const std::string& file : files) {
    if (file.empty() || looks_like_url(file)) continue;
    const std::string bytes = read_if_present(location.local_path(file)).value_or("");
    const Toml root = parse_toml(decode_text(bytes, file), file);
    if (const Toml& range = root["project"]["requires-python"]) wish.ranges.push_back(range.text);
  }

  auto file = PythonVersionFile::read(location.folder / ".python-version");
  if (file.text.empty() && !looks_like_url(own))
    file = PythonVersionFile::read(location.local_path(fs::path(own).parent_path()) /
                                   ".python-version");
  const PythonVersion stated = file.version();
  if (stated.empty() || wish.allows(stated)) {
    wish.stated = stated;
  } else {
    reporter.warn(
        fmt::format(".python-version is passed over, since it says {} and the project "
                    "requires Python {}",
                    stated.str(), join(wish.ranges, " and ")));
  }
  return wish;
}

bool PythonWish::allows(const PythonVersion& python) const {
  return std::ranges::all_of(
      ranges, [&](const std::string& range) { return python_satisfies(python, range); });
}

PythonVersionFile PythonVersionFile::read(const fs::path& path) {
  const Strings all = lines(decode_text(read_if_present(path).value_or(""), path.string()));
  for (size_t i = 0; i < all.size(); ++i) {
    if (std::string text = trim(before(all[i], "#")); !text.empty()) return {text, i + 1};
  }
  return {};
}

PythonVersion PythonVersionFile::version() const {
  // As in "cpython-3.12.4-linux-x86_64-gnu", "python3.12" and pyenv's "3.12.4/envs/name".
  for (std::string word : words(lower(text), "-@/ ")) {
    if (word.starts_with("python")) word = after(word, "python");
    if (word != "cpython" && !word.empty()) return PythonVersion::of(word);
  }
  return {};
}

}  // namespace provision
