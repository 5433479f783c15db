#include "schema/net/link.h"

#include <array>
#include <random>

#include <sys/socket.h>
#include <unistd.h>

#include "tests/unit/platform/fixtures.h"

namespace allot {
namespace {

struct LinkedPair {
  LinkedPair() {
    std::array<int, 2> ends{};
    REQUIRE(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
    near = net::unix_link(loop, posix::Descriptor(ends[0]));
    far = net::unix_link(loop, posix::Descriptor(ends[1]));
  }

  net::Connection::Handlers recorder() {
    return {.on_frame = [this](std::string_view frame) { frames.emplace_back(frame); },
            .on_closed = [this](const Error& why) { closed = why.message; }};
  }

  net::EventLoop loop;
  net::LinkPtr near;
  net::LinkPtr far;
  std::vector<std::string> frames;
  std::optional<std::string> closed;
};

}  // namespace

TEST_CASE("frames come out as they went in, however the bytes are cut") {
  std::mt19937 random(7);
  std::vector<std::string> sent;
  std::string bytes;
  for (int i = 0; i < 200; ++i) posix::append_frame(bytes, sent.emplace_back(random() % 300, static_cast<char>(i)));
  net::FrameReader reader;
  std::vector<std::string> received;
  for (size_t at = 0; at < bytes.size();) {
    const std::string piece = bytes.substr(at, random() % 500);
    at += piece.size();
    reader.feed(piece);
    while (const auto frame = reader.next().value()) received.emplace_back(*frame);
  }
  CHECK(received == sent);
}

TEST_CASE("a length past the cap is an error from its header alone, and stays one") {
  net::FrameReader reader(10);
  reader.feed(std::string_view("\0\0\0\x0b", 4));
  CHECK(fails_with(reader.next(), "11 bytes is over the limit of 10"));
  CHECK_FALSE(reader.next());
}

TEST_CASE_FIXTURE(LinkedPair, "what is queued arrives whole before the close") {
  const std::string large(3 << 20, 'x');
  near->send("first");
  near->send(large);
  far->send("never read");
  near->close_after_sending();
  near.reset();
  far->start(recorder());
  run_until(loop, [&] { return closed.has_value(); });
  CHECK((frames == std::vector<std::string>{"first", large}));
  CHECK(far->peer().process_id == ::getpid());
}

TEST_CASE_FIXTURE(LinkedPair, "a paused link holds its sender back, and loses nothing") {
  bool drained = false;
  near->start({.on_drained = [&] { drained = true; }});
  far->start(recorder());
  far->pause();
  for (int i = 0; i < 100; ++i) near->send(std::string(50'000, 'x'));
  run_a_while(loop);
  CHECK(frames.empty());
  CHECK(near->queued_bytes() > 0);
  CHECK_FALSE(drained);
  far->resume();
  run_until(loop, [&] { return frames.size() == 100 && drained; });
}

TEST_CASE_FIXTURE(LinkedPair, "a handler can hand the next frame to new handlers") {
  far->start({.on_frame = [&](std::string_view) { far->start(recorder()); }});
  near->send("opening");
  near->send("second");
  run_until(loop, [&] { return !frames.empty(); });
  CHECK(frames == std::vector<std::string>{"second"});
}

TEST_CASE_FIXTURE(LinkedPair, "after its own close a link calls nothing, and lets go of its handlers") {
  int calls = 0;
  far->start({.on_frame =
                  [&calls, held = far](std::string_view) {
                    ++calls;
                    held->close();
                  },
              .on_closed = [&](const Error&) { ++calls; }});
  const std::weak_ptr<net::Link> watched = std::exchange(far, nullptr);
  near->start(recorder());
  near->send("one");
  near->send("two");
  run_until(loop, [&] { return closed.has_value(); });
  CHECK(calls == 1);
  CHECK(watched.expired());
}

TEST_CASE_FIXTURE(LinkedPair, "the last frames of a peer that has left are delivered, though a write to it fails") {
  near->send("goodbye");
  run_a_while(loop);
  near->close();
  far->send("too late");
  run_a_while(loop);
  far->start(recorder());
  run_until(loop, [&] { return closed.has_value(); });
  CHECK(frames == std::vector<std::string>{"goodbye"});
}

TEST_CASE_FIXTURE(LinkedPair, "a peer that reads nothing is cut off, but not inside the send") {
  near->start(recorder());
  const std::string large(32 << 20, 'x');
  for (size_t sent = 0; sent <= net::kMaxQueuedBytes; sent += large.size()) near->send(large);
  CHECK_FALSE(near->is_open());
  CHECK_FALSE(closed);
  run_until(loop, [&] { return closed.has_value(); });
  CHECK(closed->find("256 MiB unread") != std::string::npos);
}

TEST_CASE_FIXTURE(LinkedPair, "waiting for one frame gives up on a silent peer") {
  far->receive_one(Millis{1}, [&](const Result<std::string_view>& frame) { closed = frame.error().message; });
  run_until(loop, [&] { return closed.has_value(); });
  CHECK(*closed == "the other end did not answer in time");
}

}  // namespace allot
