#include "binary/python_code.h"

#include <span>

#include "spec/libraries.h"
#include "util/cursor.h"
#include "util/encoding.h"

namespace provision {
namespace {

constexpr size_t longest_literal = 255;

/// One statement or block header, with no comments, and its strings emptied.
struct Statement {
  size_t indent = 0;
  std::string text;
  Strings literals;

  std::string keyword() const {
    return Cursor{text}.take_while([](char c) { return is_alnum(c) || c == '_'; });
  }
};

using Statements = std::vector<Statement>;

bool opens_block(const std::string& keyword) {
  static const Strings keywords =
      words("if elif else for while try except finally with def class async");
  return includes(keywords, keyword);
}

class StatementSplitter {
 public:
  explicit StatementSplitter(std::string_view source) : cursor_{without_bom(source)} {}

  Statements split() {
    start_line();
    while (!cursor_.done()) step();
    finish(0);
    return std::move(statements_);
  }

 private:
  void step() {
    const char c = cursor_.peek();
    if (c == '"' || c == '\'') {
      read_string();
      return;
    }
    cursor_.rest.remove_prefix(1);
    if (c == '#') {
      cursor_.rest.remove_prefix(std::min(cursor_.rest.find('\n'), cursor_.rest.size()));
    } else if (c == '\\') {
      cursor_.accept_any({"\r\n", "\n"});
    } else if (depth_ == 0 && c == '\n') {
      start_line();
    } else if (depth_ == 0 && c == ';') {
      finish(current_.indent);
    } else if (depth_ == 0 && c == ':' && cursor_.peek() != '=' &&
               opens_block(current_.keyword())) {
      // The block may follow on the same line.
      finish(current_.indent + 1);
    } else {
      take(c);
    }
  }

  void take(char c) {
    if (c == '(' || c == '[' || c == '{') ++depth_;
    if ((c == ')' || c == ']' || c == '}') && depth_ > 0) --depth_;
    if (!is_space(c)) {
      current_.text += c;
    } else if (!current_.text.empty() && current_.text.back() != ' ') {
      current_.text += ' ';
    }
  }

  void read_string() {
    const std::string_view quote = cursor_.accept_any({R"(""")", "'''", "\"", "'"});
    const std::string_view rest = cursor_.rest;
    size_t length = 0;
    while (length < rest.size() &&
           !(rest[length] == quote[0] && rest.substr(length).starts_with(quote))) {
      // A quote that was misread must not swallow the rest of the file.
      if (quote.size() == 1 && rest[length] == '\n') break;
      length += rest[length] == '\\' ? 2 : 1;
    }
    length = std::min(length, rest.size());
    if (length <= longest_literal) current_.literals.emplace_back(rest.substr(0, length));
    current_.text += "''";
    cursor_.rest.remove_prefix(length);
    cursor_.accept(quote);
  }

  void start_line() {
    finish(cursor_.take_while([](char c) { return c == ' ' || c == '\t'; }).size());
  }

  void finish(size_t next_indent) {
    if (!current_.text.empty()) statements_.push_back(std::move(current_));
    current_ = {next_indent};
  }

  Cursor cursor_;
  size_t depth_ = 0;
  Statement current_;
  Statements statements_;
};

/// The position of the first statement after the block that `header` opens.
size_t end_of_block(const Statements& statements, size_t header) {
  size_t end = header + 1;
  while (end < statements.size() && statements[end].indent > statements[header].indent) ++end;
  return end;
}

bool catches_load_errors(const std::string& clause) {
  const Strings names = words(clause, " (),.");
  return names.size() == 1 || std::ranges::any_of(names, [](const std::string& name) {
           return includes(words("ImportError OSError RuntimeError Exception BaseException"), name);
         });
}

bool raises(const Statements& statements, size_t header) {
  const size_t end = end_of_block(statements, header);
  for (size_t i = header + 1; i < end; ++i) {
    if (statements[i].indent == statements[header + 1].indent && statements[i].keyword() == "raise")
      return true;
  }
  return false;
}

When when_in_try(const Statements& statements, size_t try_header) {
  When when = When::always;
  for (size_t at = end_of_block(statements, try_header);
       at < statements.size() && statements[at].keyword() == "except";
       at = end_of_block(statements, at)) {
    const std::string& clause = statements[at].text;
    if (catches_load_errors(clause)) return raises(statements, at) ? when : When::tried;
    // This forgives a module that is absent, and not one that fails to load.
    if (has(clause, "ModuleNotFoundError") && !raises(statements, at)) when = When::maybe;
  }
  return when;
}

/// `_load_library(…)` is a call of `load_library`, and `preload_library(…)` is not.
bool has_call(const Statement& statement, const std::string& name) {
  const std::string& text = statement.text;
  for (size_t at = 0; (at = text.find(name + "(", at)) != std::string::npos; ++at) {
    if (at == 0 || !is_alpha(text[at - 1])) return true;
  }
  return false;
}

bool loads_a_library(const Statement& statement) {
  static const Strings calls = loading_calls(true);
  return std::ranges::any_of(calls,
                             [&](const std::string& call) { return has_call(statement, call); });
}

/// The names of the functions that try libraries until one loads, and raise if none does.
Strings insistent_loaders(const Statements& statements) {
  Strings names;
  for (size_t at = 0; at < statements.size(); at = end_of_block(statements, at)) {
    if (statements[at].keyword() != "def") continue;
    const auto body = std::span(statements).subspan(at + 1, end_of_block(statements, at) - at - 1);
    if (std::ranges::any_of(body, loads_a_library) && body.back().keyword() == "raise" &&
        body.back().indent == body.front().indent)
      names.push_back(trim(before(after(statements[at].text, " "), "(")));
  }
  return names;
}

/// Whether a condition is false whenever an installed package is imported on Linux.
bool is_never_true(const Statement& header) {
  const Strings parts = words(header.text);
  // NumPy and its like skip their imports while they are being built.
  if (parts.size() == 2)
    return parts[1].ends_with("TYPE_CHECKING") || parts[1].ends_with("_SETUP__");
  const bool asks_for_system = parts.size() == 4 && parts[2] == "==" && header.literals.size() == 1;
  return asks_for_system && includes(words("win32 Windows nt darwin Darwin"), header.literals[0]);
}

struct Block {
  size_t indent = 0;
  When when = When::always;
  /// It is a branch of an `if`, and neither it nor one before it is ever taken.
  bool never_taken = false;
};

/// `previous` is the block that has just ended at the same depth, if any has.
Block block_at(const Statements& statements, size_t header, const Block& previous) {
  const Statement& statement = statements[header];
  const std::string keyword = statement.keyword();
  Block block{statement.indent, When::maybe};
  if (keyword == "def" || keyword == "async") {
    block.when = When::later;
  } else if (keyword == "try") {
    block.when = when_in_try(statements, header);
  } else if (keyword == "with") {
    block.when = has(statement.text, "suppress(") ? When::tried : When::always;
  } else if (keyword == "class" || (keyword == "else" && previous.never_taken)) {
    block.when = When::always;
  } else if (keyword == "if" || (keyword == "elif" && previous.never_taken)) {
    block.never_taken = is_never_true(statement);
    if (block.never_taken) block.when = When::later;
  }
  return block;
}

/// Following a name takes the square of its length, and none that is real comes near this.
constexpr size_t longest_module = 256;

/// The first word of each item in "a as b, (c, d)".
Strings imported_names(std::string_view list) {
  Strings names;
  for (const std::string& item : words(list, ",()")) {
    const Strings parts = words(item);
    if (!parts.empty() && parts[0].size() <= longest_module) names.push_back(parts[0]);
  }
  return names;
}

void note_statement(const Statement& statement, When when, const Strings& loaders,
                    PythonCode& code) {
  const auto is_called = [&](const std::string& name) { return has_call(statement, name); };
  const std::string keyword = statement.keyword();
  const std::string_view rest = std::string_view(statement.text).substr(keyword.size());
  if (keyword == "import") {
    for (const std::string& name : imported_names(rest)) code.imports.push_back({name, {}, when});
  } else if (keyword == "from") {
    const std::string module = trim(before(rest, " import"));
    if (module.size() <= longest_module)
      code.imports.push_back({module, imported_names(after(rest, " import")), when});
  } else if (loads_a_library(statement) || std::ranges::any_of(loaders, is_called)) {
    code.loads.push_back({statement.literals, when});
  }
}

}  // namespace

PythonCode PythonCode::parse(std::string_view source) {
  const Statements statements = StatementSplitter(source).split();
  const Strings loaders = insistent_loaders(statements);
  PythonCode code;
  std::vector<Block> open;
  for (size_t i = 0; i < statements.size(); ++i) {
    const Statement& statement = statements[i];
    Block previous;
    for (; !open.empty() && open.back().indent >= statement.indent; open.pop_back())
      previous = open.back();
    const When when = open.empty() ? When::always : open.back().when;
    append(code.literals, statement.literals);
    if (opens_block(statement.keyword())) {
      Block& block = open.emplace_back(block_at(statements, i, previous));
      block.when = std::max(block.when, when);
    } else {
      note_statement(statement, when, loaders, code);
    }
  }
  return code;
}

}  // namespace provision
