#include "project/requirements_file.h"

#include <set>

#include "util/error.h"
#include "util/hash.h"
#include "util/text_file.h"

namespace provision {
namespace {

constexpr size_t most_nesting = 32;
constexpr size_t most_files = 100'000;

std::string without_comment(const std::string& line) {
  for (size_t at = line.find('#'); at != std::string::npos; at = line.find('#', at + 1)) {
    if (at == 0 || is_space(line[at - 1])) return trim(line.substr(0, at));
  }
  return trim(line);
}

std::string unquote(const std::string& text) {
  const bool quoted =
      text.size() >= 2 && (text[0] == '"' || text[0] == '\'') && text.back() == text[0];
  return quoted ? text.substr(1, text.size() - 2) : text;
}

constexpr std::array<std::string_view, 5> archive_endings{".tar.gz", ".tgz", ".tar.bz2", ".tar.xz",
                                                          ".zip"};

/// The name in "name-1.0.tar.gz"; empty for another file.
std::string name_of_sdist(const std::string& file) {
  for (const std::string_view ending : archive_endings) {
    if (!file.ends_with(ending)) continue;
    const std::string stem = file.substr(0, file.size() - ending.size());
    if (has(stem, "-") && Version::parse(after_last(stem, '-')))
      return stem.substr(0, stem.rfind('-'));
  }
  return "";
}

class FileReader {
 public:
  explicit FileReader(const RequirementsFile::Read& read) : read_(read) {}

  void load_lines(const std::string& name, const std::vector<RequirementsFile::Line>& all) {
    open_.push_back(name);
    for (const auto& [text, number] : all)
      take(without_comment(text), fmt::format("{}:{}", name, number), false);
  }

  /// `named_at` is the line that includes it.
  void load(const std::string& name, bool constraints, const std::string& named_at) {
    if (includes(open_, name)) {
      throw Error(Code::usage,
                  fmt::format("requirements files include each other without end: {} -> {}",
                              join(open_, " -> "), name),
                  "remove one of the -r or -c lines");
    }
    // A second reading would only repeat the first. Locks hash each mention of an editable project.
    if (read_without_editables_.contains({name, constraints})) return;
    if (open_.size() >= most_nesting || ++files_ > most_files) {
      throw Error(Code::usage,
                  fmt::format("{} passes the limit of {} included files, or of {} levels of them",
                              open_.front(), most_files, most_nesting),
                  "put the requirements into fewer files");
    }
    const size_t editables = result.editables.size();
    open_.push_back(name);
    const Strings all =
        lines(replace_all(decode_text(bytes_of(name, named_at), name), "\xC2\xA0", " "));
    for (size_t i = 0; i < all.size(); ++i) {
      const std::string place = fmt::format("{}:{}", name, i + 1);
      std::string line = without_comment(all[i]);
      while (line.ends_with('\\')) {
        line.pop_back();
        if (++i < all.size())
          line.append(is_space(all[i][0]) ? " " : "").append(without_comment(all[i]));
      }
      take(trim(line), place, constraints);
    }
    open_.pop_back();
    if (result.editables.size() == editables) read_without_editables_.emplace(name, constraints);
  }

  RequirementsFile result;

 private:
  std::string bytes_of(const std::string& name, const std::string& named_at) const {
    try {
      return read_(name);
    } catch (const Error& error) {
      if (named_at.empty()) throw;
      throw error.within(named_at);
    }
  }

  void take(const std::string& line, const std::string& place, bool constraints) {
    if (line.starts_with('-')) {
      option(line, place, constraints);
    } else if (!line.empty()) {
      requirement(line, place, constraints);
    }
  }

  void note(const std::string& place, const std::string& text) {
    result.notes.push_back(redact_urls(fmt::format("{}: {}", place, text)));
  }

  void editable(const std::string& text, const std::string& place) {
    const std::string path = trim(before(before(text, " --"), "; "));
    if (path != text)
      note(place, fmt::format("what follows {} is ignored, so it is in every row", path));
    result.editables.push_back({Editable::parse(path), place});
  }

  /// The hashes among the options that follow a requirement.
  Strings hashes_in(const std::string& options, const std::string& place) {
    Strings hashes;
    Strings others;
    for (const std::string& word : words(replace_all(options, "--hash=", " "))) {
      if (const std::string hash = normalize_sha256(word); !hash.empty()) {
        hashes.push_back(hash);
      } else if (word != "--hash") {
        others.push_back(word);
      }
    }
    if (!others.empty())
      note(place, fmt::format("`{}` is ignored", join(others, " ").substr(0, 200)));
    return hashes;
  }

  std::string beside(const std::string& path) const {
    if (looks_like_url(path)) return path;
    if (const auto url = Url::parse(open_.back())) return url->resolve(path).str();
    return (fs::path(open_.back()).parent_path() / replace_all(path, "\\", "/")).lexically_normal();
  }

  void option(const std::string& line, const std::string& place, bool constraints) {
    const size_t end = line.starts_with("--") ? std::min(line.find_first_of(" \t="), line.size())
                                              : std::min<size_t>(2, line.size());
    const std::map<std::string, std::string> long_names{{"-r", "--requirement"},
                                                        {"-c", "--constraint"},
                                                        {"-e", "--editable"},
                                                        {"-i", "--index-url"},
                                                        {"-f", "--find-links"}};
    std::string name = line.substr(0, end);
    if (long_names.contains(name)) name = long_names.at(name);
    const std::string value = unquote(trim(line.substr(end + (line[end] == '=' ? 1 : 0))));
    const auto url = Url::parse(value);
    if (name == "--requirement" || name == "--constraint") {
      load(beside(value), constraints || name == "--constraint", place);
    } else if (name == "--editable" && (value.starts_with("file:") && url)) {
      editable(url->local_path(), place);
    } else if (name == "--editable" && (has(value, "://") || value.starts_with("git+"))) {
      note(place,
           fmt::format("{} is installed from its commit, and not as editable; to work on it, "
                       "clone it and `provision add -e` the folder",
                       value));
      requirement(value, place, constraints);
    } else if (name == "--editable") {
      editable(value, place);
    } else if (name == "--find-links" && !looks_like_url(value)) {
      result.options.push_back({name, beside(value), place});
    } else {
      result.options.push_back({name, value, place});
    }
  }

  void requirement(const std::string& full, const std::string& place, bool constraint) {
    const std::string line = replace_all(full, "\t", " ");
    std::string text = trim(before(line, " --"));
    RequirementsFile::Entry entry{.hashes = hashes_in(line.substr(text.size()), place),
                                  .place = place};
    const std::string first = before(before(text, " "), ";");
    const auto is_its_ending = [&](std::string_view ending) { return first.ends_with(ending); };
    const bool is_archive =
        first.ends_with(".whl") || !name_of_sdist(first).empty() ||
        (has(first, "/") && std::ranges::any_of(archive_endings, is_its_ending));
    if (looks_like_url(first) || (is_archive && !has(first, "@")))
      text = fmt::format(
          "{} @ {}",
          name_in_address(looks_like_url(first) ? first : Url::of_path("/" + first).str()), text);
    const auto parsed = Requirement::parse(text);
    if (!parsed && (first.starts_with('.') || (has(first, "/") && !has(first, ":")))) {
      note(place, fmt::format("{} is installed as editable", first));
      editable(text, place);
    } else if (!parsed) {
      result.unusable.push_back(
          fmt::format("{}: `{}` is not a requirement{}", place, redact_urls(line.substr(0, 200)),
                      looks_like_url(first) ? "; write it as `NAME @ URL`" : ""));
    } else if (has(parsed->url, "${")) {
      result.unusable.push_back(
          fmt::format("{}: the address of {} uses a variable; put credentials in ~/.netrc", place,
                      parsed->name));
    } else {
      entry.requirement = *parsed;
      (constraint ? result.constraints : result.entries).push_back(std::move(entry));
    }
  }

  const RequirementsFile::Read& read_;
  Strings open_;
  std::set<std::pair<std::string, bool>> read_without_editables_;
  size_t files_ = 0;
};

}  // namespace

std::string name_in_address(const std::string& address) {
  const auto url = Url::parse(address);
  const std::string file = url ? url->file_name() : after_last(address, '/');
  if (const auto wheel = WheelName::parse(file)) return wheel->name;
  if (!url) return name_of_sdist(file);
  if (std::string egg = url->fragment_value("egg"); !egg.empty()) return egg;
  if (url->scheme.starts_with("git+"))
    return before(after_last(before(url->path, "@"), '/'), ".git");
  return file.substr(0, file.rfind('-'));
}

bool is_named_after_address(const Requirement& requirement) {
  const auto url = Url::parse(requirement.url);
  return url && !url->file_name().ends_with(".whl") && url->fragment_value("egg").empty() &&
         normalize_name(name_in_address(requirement.url)) == requirement.name;
}

std::string RequirementsFile::Option::advice() const {
  if (name == "--index-url" || name == "--extra-index-url")
    return "indexes are named in the manifest, and torch's is chosen by the row";
  if (name == "--find-links") return "`provision import` makes it a source, and pins its wheels";
  if (name == "--pre") return "a requirement that names a pre-release gets one";
  if (name == "--only-binary") return "--no-build forbids every build from source";
  if (name == "--no-binary") return "to build a package from source, give the address of its sdist";
  return "it has no counterpart";
}

RequirementsFile RequirementsFile::load(const std::string& name, const Read& read) {
  FileReader reader(read);
  reader.load(name, false, "");
  return std::move(reader.result);
}

RequirementsFile RequirementsFile::of_lines(const std::string& name, const std::vector<Line>& lines,
                                            const Read& read) {
  FileReader reader(read);
  reader.load_lines(name, lines);
  return std::move(reader.result);
}

}  // namespace provision
