#include "project/manifest_editor.h"
#include "unit/catch.h"

namespace provision {

namespace {

std::string hash_of(char digit) {
  return "\"" + std::string(64, digit) + "\"";
}

Pin pin_for(const std::string& key, char digit) {
  return {.name = "a",
          .url = "https://h.invalid/new",
          .sha256 = std::string(64, digit),
          .key = Key::parse(key)};
}

}  // namespace

TEST_CASE("every problem of a manifest is reported at once, with its line") {
  const std::string good = "url = \"https://h.invalid/a\"\nsha256 = " + hash_of('1');
  const std::string text = fmt::format(
      "require = []\n[[wheels.a]]\n{0}\n[[wheels.a]]\n{0}\n[wheels.b]\nurl = "
      "\"https://h.invalid/b\"\nsha256 = \"12\"\nkey = \"sm\"\n",
      good);
  const std::string message = failure_of([&] { Manifest::parse(text, "m"); });
  for (const char* part : {"m:1: unknown field `require`", "did you mean `requires`",
                           "m:5: no row can tell", "m:10: `sha256` must be 64", "m:11: bad key"})
    CHECK(has(message, part));
}

TEST_CASE("a manifest past its limits is refused") {
  for (const std::string& text :
       {"a = " + std::string(100000, '['), join(Strings(100000, "a"), ".") + " = 1",
        std::string(Manifest::most_bytes + 1, '#')}) {
    CHECK_FALSE(failure_of([&] { Manifest::parse(text, "m"); }).empty());
  }
}

TEST_CASE("edits work on every way of writing a pin, and keep comments") {
  const std::string fields =
      "key = \"sm80\"| url = \"https://h.invalid/é\"| sha256 = " + hash_of('1');
  const std::string one_line = "{ " + replace_all(fields, "|", ",") + " }";
  const std::string block = replace_all(fields, "|", "\n");
  for (const std::string& form :
       {"[wheels]\nA = " + one_line, "wheels.a = [" + one_line + "]", "[wheels.a]\n" + block,
        "[[wheels.a]]\n" + block, "wheels = { a = " + one_line + " }"}) {
    INFO(form);
    ManifestEditor editor("# top\n" + form + " # why\n\n# end\n", "m");
    CHECK(editor.put_pin(pin_for("sm90", '2')) == ManifestEditor::Change::added);
    CHECK(editor.put_pin(pin_for("sm80", '3')) == ManifestEditor::Change::replaced);
    CHECK(editor.manifest().pins.at(0).sha256[0] == '3');
    CHECK(has(editor.bytes(), "# why"));
    CHECK(editor.remove("a") == 2);
    CHECK(editor.manifest().pins.empty());
    CHECK((has(editor.bytes(), "# top") && has(editor.bytes(), "# end")));
  }
}

TEST_CASE("removing undoes adding, byte for byte") {
  for (const char* text : {"requires = [\"b\"]  # ours\r\n", "requires = [\n  \"b\",  # ours\n]\n",
                           "requires = []\n"}) {
    ManifestEditor editor(text, "m");
    editor.put_requirement({"a"}, "a");
    editor.put_pin(pin_for("any", '1'));
    CHECK(editor.remove("a") == 2);
    CHECK(editor.bytes() == text);
  }
}

}  // namespace provision
