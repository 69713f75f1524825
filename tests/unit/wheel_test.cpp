#include "unit/catch.h"
#include "util/process.h"
#include "wheel/zip.h"

namespace provision {

TEST_CASE("a member past 4 GiB is read, with a surplus zip64 field in its local header") {
  // The first member is a hole in the file, so it takes no disk.
  const char* pack = R"(
import struct, sys, zipfile
with open(sys.argv[1], "wb") as file:
    big, small = zipfile.ZipInfo("big"), zipfile.ZipInfo("small")
    big.file_size = big.compress_size = 6_227_702_579
    big.CRC = big.header_offset = 0
    file.write(big.FileHeader(zip64=True))
    small.extra = struct.pack("<HHQ", 1, 8, file.seek(big.file_size, 1))
    with zipfile.ZipFile(file, "w") as archive:
        archive.filelist.append(big)
        archive.writestr(small, "the end", zipfile.ZIP_DEFLATED)
)";
  const TempDir folder(fs::temp_directory_path());
  REQUIRE(run({{find_program("python3"), "-c", pack, folder.path() / "zip"}}).err.empty());
  const File file = File::open_read(folder.path() / "zip");
  const Zip zip(file);
  REQUIRE(zip.members().size() == 2);
  CHECK(zip.members()[0].size == 6'227'702'579);
  CHECK(zip.members()[1].offset > 6'227'702'579);
  CHECK(zip.read(zip.members()[1]) == "the end");
}

}  // namespace provision
