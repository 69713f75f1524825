#include "project/yaml.h"

#include <yaml-cpp/eventhandler.h>

#include <map>
#include <sstream>

#include "util/error.h"

namespace provision {
namespace {

Error yaml_error(const std::string& name, const YAML::Mark& mark, const std::string& problem) {
  return {Code::usage, fmt::format("{}:{}: {}", name, std::max(mark.line, 0) + 1, problem),
          "correct that line, or check that this is the right file"};
}

/// Counts what a file holds before any of it is built.
class YamlMeter final : public YAML::EventHandler {
 public:
  YamlMeter(const std::string& name, uint64_t most) : name_(name), most_(most) {}

  void OnDocumentStart(const YAML::Mark& mark) override {
    // The library makes empty documents for ever out of a token that can start none.
    if (std::exchange(start_, mark.pos) == mark.pos)
      throw yaml_error(name_, mark, "this is not valid YAML: something follows the document's end");
    sizes_.clear();
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { add(mark, anchor, 1); }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    // One that is inside what it stands for has no end.
    add(mark, YAML::NullAnchor, sizes_.contains(anchor) ? sizes_.at(anchor) : most_);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    constexpr size_t bytes_of_a_value = 256;
    add(mark, anchor, 1 + value.size() / bytes_of_a_value);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  void add(const YAML::Mark& mark, YAML::anchor_t anchor, uint64_t size) {
    if (anchor != YAML::NullAnchor) sizes_[anchor] = size;
    count_ += size;
    if (count_ <= most_) return;
    throw yaml_error(
        name_, mark,
        fmt::format("with its aliases, it has more than the limit of {} values", most_));
  }

  void open(const YAML::Mark& mark, YAML::anchor_t anchor) {
    open_.emplace_back(anchor, count_);
    add(mark, YAML::NullAnchor, 1);
  }

  void close() {
    const auto [anchor, count_before] = open_.back();
    if (anchor != YAML::NullAnchor) sizes_[anchor] = count_ - count_before;
    open_.pop_back();
  }

  const std::string& name_;
  uint64_t most_;
  uint64_t count_ = 0;
  int start_ = -1;
  std::map<YAML::anchor_t, uint64_t> sizes_;
  std::vector<std::pair<YAML::anchor_t, uint64_t>> open_;
};

/// The library keeps every token of a `[…]` or `{…}` before it reports the first.
void cap_commas(const std::string& text, const std::string& name, uint64_t most) {
  YAML::Mark mark;
  uint64_t count = 0;
  for (const char c : text) {
    if (c == '\n') ++mark.line;
    if ((c == ',' || c == '[' || c == '{') && ++count > most)
      throw yaml_error(name, mark,
                       fmt::format("it has more than the limit of {} commas and brackets", most));
  }
}

}  // namespace

std::vector<YAML::Node> parse_yaml(const std::string& text, const std::string& name,
                                   uint64_t most_values) {
  cap_commas(text, name, most_values / 2);
  try {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    YamlMeter meter(name, most_values);
    while (parser.HandleNextDocument(meter)) {
    }
    return YAML::LoadAll(text);
  } catch (const YAML::Exception& error) {
    throw yaml_error(name, error.mark, "this is not valid YAML: " + error.msg);
  }
}

}  // namespace provision
