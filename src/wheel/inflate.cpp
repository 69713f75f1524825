#include "wheel/inflate.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include <array>
#include <memory>

#include "util/interrupt.h"

namespace provision {
namespace {

/// Small enough to stay in the processor's cache between inflating, hashing and writing.
struct Workspace {
  inflate_state state;
  std::array<char, 128U << 10U> input;
  std::array<char, 256U << 10U> output;
};

Workspace& workspace() {
  thread_local const auto space = std::make_unique<Workspace>();
  return *space;
}

}  // namespace

bool inflate_range(const ByteSource& source, uint64_t offset, uint64_t length,
                   const ChunkSink& sink) {
  auto& [state, input, output] = workspace();
  isal_inflate_init(&state);
  while (state.block_state != ISAL_BLOCK_FINISH) {
    throw_if_interrupted();
    if (state.avail_in == 0 && length > 0) {
      const size_t size = std::min<uint64_t>(length, input.size());
      source.read_at(offset, input.data(), size);
      offset += size;
      length -= size;
      state.next_in = reinterpret_cast<uint8_t*>(input.data());
      state.avail_in = static_cast<uint32_t>(size);
    }
    const uint32_t offered = state.avail_in;
    state.next_out = reinterpret_cast<uint8_t*>(output.data());
    state.avail_out = static_cast<uint32_t>(output.size());
    if (isal_inflate(&state) < 0) return false;
    const size_t produced = output.size() - state.avail_out;
    if (produced > 0) sink({output.data(), produced});
    if (produced == 0 && state.avail_in == offered && state.block_state != ISAL_BLOCK_FINISH)
      return false;
  }
  return length == 0 && state.avail_in == 0;
}

void copy_range(const ByteSource& source, uint64_t offset, uint64_t length, const ChunkSink& sink) {
  auto& buffer = workspace().output;
  for (uint64_t done = 0; done < length; done += buffer.size()) {
    throw_if_interrupted();
    const size_t size = std::min<uint64_t>(length - done, buffer.size());
    source.read_at(offset + done, buffer.data(), size);
    sink({buffer.data(), size});
  }
}

uint32_t update_crc32(uint32_t crc, std::string_view bytes) {
  return crc32_gzip_refl(crc, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

}  // namespace provision
