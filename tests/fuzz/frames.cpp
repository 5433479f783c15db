// A stream gives the same frames however it is cut, and any frame is safe to decode as any message that a daemon reads.
#include <vector>

#include "schema/net/frame_reader.h"
#include "schema/net/repeats.h"
#include "schema/proto/agent_link.h"
#include "schema/proto/call.h"
#include "schema/proto/channel.h"
#include "schema/proto/limit_history.h"
#include "schema/proto/queue_calls.h"
#include "schema/proto/session.h"
#include "schema/proto/submitter_link.h"

namespace {

using namespace allot;

// A refusal is the last entry.
std::vector<std::string> frames_of(std::string_view stream, size_t piece) {
  net::FrameReader reader(1 << 16);
  std::vector<std::string> frames;
  for (size_t at = 0; at < stream.size(); at += piece) {
    reader.feed(stream.substr(at, piece));
    while (true) {
      const Result<std::optional<std::string_view>> next = reader.next();
      if (!next) {
        frames.push_back(next.error().message);
        return frames;
      }
      const std::optional<std::string_view> frame = *next;
      if (!frame) break;
      frames.emplace_back(*frame);
    }
  }
  return frames;
}

template <class Message>
void check_decoding(std::string_view frame) {
  const std::optional<Message> message = wire::decode<Message>(frame);
  if (!message) return;
  const std::string bytes = wire::encode(*message);
  const std::optional<Message> again = wire::decode<Message>(bytes);
  ALLOT_INVARIANT(again && wire::encode(*again) == bytes);
}

// Any frame is safe to put together, and one that was taken apart comes back whole.
void check_pieces(std::string_view input) {
  (void)net::RepeatDecoder().decode(input);
  std::string frame;
  while (frame.size() < 40'000) frame += input;
  const std::optional<std::string> pieced = net::RepeatEncoder().encode(frame);
  ALLOT_INVARIANT(pieced && net::RepeatDecoder().decode(*pieced).value() == frame);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  if (size == 0) return 0;
  const std::string_view stream(data + 1, size - 1);
  ALLOT_INVARIANT(frames_of(stream, size) == frames_of(stream, 1 + static_cast<unsigned char>(data[0])));
  check_pieces({data, size});
  for (const auto check :
       {check_decoding<Hello>, check_decoding<Call>, check_decoding<Submit>, check_decoding<ActOnJobs>,
        check_decoding<FromAgent>, check_decoding<ToAgent>, check_decoding<FromSubmitter>, check_decoding<ToSubmitter>,
        check_decoding<ChannelOpening>, check_decoding<GetLimitHistory>}) {
    check(stream);
  }
  return 0;
}
