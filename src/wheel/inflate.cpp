#include "wheel/inflate.h"

#include <isa-l/crc.h>
#include <isa-l/crc64.h>
#include <isa-l/igzip_lib.h>

#include <array>
#include <memory>

#include "util/interrupt.h"

namespace provision {
namespace {

/// Input is released this far behind, where it has probably been hashed and written too.
constexpr uint64_t release_step = 16U << 20U;

/// Small enough to stay in the processor's cache between inflating, hashing and writing.
struct InflateBuffers {
  inflate_state state;
  std::array<char, 256U << 10U> input;
  std::array<char, 256U << 10U> output;
};

InflateBuffers& inflate_buffers() {
  thread_local const auto space = std::make_unique<InflateBuffers>();
  return *space;
}

std::span<char> room_of(const StreamSink& stream_sink) {
  return stream_sink.room ? stream_sink.room() : inflate_buffers().output;
}

}  // namespace

bool inflate_range(const ByteReader& source, uint64_t offset, uint64_t length,
                   const StreamSink& stream_sink) {
  inflate_state& state = inflate_buffers().state;
  auto& input = inflate_buffers().input;
  isal_inflate_init(&state);
  uint64_t released = offset - offset % release_step + release_step;

  while (state.block_state != ISAL_BLOCK_FINISH) {
    throw_if_interrupted();
    if (state.avail_in == 0 && length > 0) {
      const size_t size = std::min<uint64_t>(length, input.size());
      source.read_at(offset, input.data(), size);
      offset += size;
      if (offset >= released + release_step) {
        source.release(released, release_step);
        released += release_step;
      }
      length -= size;
      state.next_in = reinterpret_cast<uint8_t*>(input.data());
      state.avail_in = static_cast<uint32_t>(size);
    }
    const uint32_t offered = state.avail_in;
    const std::span<char> output = room_of(stream_sink);
    state.next_out = reinterpret_cast<uint8_t*>(output.data());
    state.avail_out = static_cast<uint32_t>(output.size());
    if (isal_inflate(&state) < 0) return false;
    const size_t produced = output.size() - state.avail_out;
    if (produced > 0) stream_sink.sink({output.data(), produced});
    if (produced == 0 && state.avail_in == offered && state.block_state != ISAL_BLOCK_FINISH)
      return false;
  }
  return length == 0 && state.avail_in == 0;
}

void copy_range(const ByteReader& source, uint64_t offset, uint64_t length,
                const StreamSink& stream_sink) {
  for (uint64_t done = 0; done < length;) {
    throw_if_interrupted();
    const std::span<char> buffer = room_of(stream_sink);
    const size_t size = std::min<uint64_t>(length - done, buffer.size());
    source.read_at(offset + done, buffer.data(), size);
    stream_sink.sink({buffer.data(), size});
    done += size;
  }
}

uint64_t update_crc64(uint64_t crc, std::string_view bytes) {
  return crc64_ecma_refl(crc, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

uint32_t update_crc32(uint32_t crc, std::string_view bytes) {
  return crc32_gzip_refl(crc, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

}  // namespace provision
