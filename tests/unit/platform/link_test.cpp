#include "schema/net/link.h"

#include <array>
#include <random>

#include <sys/socket.h>
#include <unistd.h>

#include "schema/daemon/queue_link.h"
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

TEST_CASE_FIXTURE(LinkedPair, "a dial follows its queue to the next head, and links to the last one are cut") {
  std::map<std::string, Daemon::OnDialled> dials;
  std::vector<net::ConnectionPtr> opened;
  QueueLinks links;
  links.set_address("first");
  links.open([&](const std::string& address, Daemon::OnDialled done) { dials[address] = std::move(done); },
             [&](const Result<net::ConnectionPtr>& link) { opened.push_back(link ? *link : nullptr); });
  links.set_address("second");
  dials.at("first")(fail("timed out"));
  CHECK(opened.empty());
  dials.at("second")(net::ConnectionPtr(far));
  REQUIRE(opened.size() == 1);
  opened.front()->start(recorder());
  links.set_address("second");
  run_a_while(loop);
  CHECK_FALSE(closed.has_value());
  links.set_address("first");
  run_until(loop, [&] { return closed.has_value(); });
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

TEST_CASE_FIXTURE(LinkedPair, "a peer that reads nothing of a large backlog is cut off, but not inside the send") {
  near->start(recorder());
  near->give_up_after(Millis{20});
  const std::string large(32 << 20, 'x');
  for (size_t sent = 0; sent <= net::kMaxQueuedBytes; sent += large.size()) near->send(large);
  CHECK_FALSE(closed);
  run_until(loop, [&] { return closed.has_value(); });
  CHECK_FALSE(near->is_open());
  CHECK(closed->find("256 MiB unread") != std::string::npos);
}

TEST_CASE_FIXTURE(LinkedPair, "a peer that reads is waited for, however large the backlog") {
  near->start(recorder());
  size_t heard = 0;
  far->start({.on_frame = [&](std::string_view frame) { heard += frame.size(); }});
  const std::string large(1 << 20, 'x');
  const size_t total = net::kMaxQueuedBytes + 8 * large.size();
  for (size_t sent = 0; sent < total; sent += large.size()) near->send(large);
  run_until(loop, [&] { return heard == total || closed; });
  CHECK(heard == total);
}

TEST_CASE_FIXTURE(LinkedPair, "what long frames share is sent once, and they arrive whole and in order") {
  near->send_repeats_once();
  far->send_repeats_once();
  std::mt19937 random(1);
  const auto noise = [&](size_t bytes) {
    std::string text(bytes, ' ');
    for (char& byte : text) byte = static_cast<char>(1 + random() % 255);
    return text;
  };
  const std::string script = noise(500'000);
  std::vector<std::string> sent;
  const auto send = [&](std::string frame) { near->send(sent.emplace_back(std::move(frame))); };
  for (size_t job = 0; job < 40; ++job) {
    send(noise(1 + job) + script + noise(100));
    send("short");
  }
  CHECK(near->queued_bytes() < 3 * script.size());
  // Both ends forget the script alike.
  for (size_t bytes = 0; bytes <= net::RecentPieces<int>::kBytes; bytes += 4 << 20) send(noise(4 << 20));
  send(script);
  far->start(recorder());
  run_until(loop, [&] { return frames.size() == sent.size() || closed; });
  CHECK((frames == sent));
}

TEST_CASE_FIXTURE(LinkedPair, "a frame that repeats a piece which was never sent breaks the link") {
  far->send_repeats_once();
  far->start(recorder());
  near->send('\0' + wire::encode(PiecedFrame{{{.number = 1}}}));
  run_until(loop, [&] { return closed.has_value(); });
  CHECK(*closed == "a message repeats a piece that was not sent");
}

TEST_CASE_FIXTURE(LinkedPair, "waiting for one frame gives up on a silent peer") {
  far->receive_one(Millis{1}, [&](const Result<std::string_view>& frame) { closed = frame.error().message; });
  run_until(loop, [&] { return closed.has_value(); });
  CHECK(*closed == "the other end did not answer in time");
}

}  // namespace allot
