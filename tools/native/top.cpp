#include <array>
#include <csignal>
#include <cstdio>

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/base/units.h"
#include "tools/client/client.h"
#include "tools/native/commands.h"
#include "tools/native/top_screen.h"
#include "tools/native/wording.h"

namespace allot::tools::native {
namespace {

constexpr std::string_view kEnterFullScreen = "\x1b[?1049h\x1b[?25l";
constexpr std::string_view kLeaveFullScreen = "\x1b[?25h\x1b[?1049l";
constexpr size_t kUnboundedScreen = 1'000'000;

termios g_terminal_before;

void restore_terminal() {
  [[maybe_unused]] const ssize_t written = write(STDOUT_FILENO, kLeaveFullScreen.data(), kLeaveFullScreen.size());
  tcsetattr(STDIN_FILENO, TCSANOW, &g_terminal_before);
}

void take_terminal() {
  tcgetattr(STDIN_FILENO, &g_terminal_before);
  termios keys = g_terminal_before;
  keys.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
  keys.c_cc[VSUSP] = _POSIX_VDISABLE;
  tcsetattr(STDIN_FILENO, TCSANOW, &keys);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    std::signal(number, [](int received) {
      restore_terminal();
      _exit(128 + received);
    });
  }
  std::signal(SIGWINCH, [](int) {});  // ends the wait for a key, so that the screen is drawn again
  fmt::print("{}", kEnterFullScreen);
}

// Connects each time, and so rides out a restart of the daemons.
Result<PoolView> view_pool() {
  ALLOT_ASSIGN(Client client, Client::connect());
  PoolView view;
  ALLOT_ASSIGN(view.health, client.call<PoolHealth>(GetHealth{}));
  // Its warnings are among the pool's problems, and printing them would spoil the screen.
  ALLOT_ASSIGN(const Answer limits, client.exchange(make_call(ListLimits{.with_holders = true})));
  ALLOT_ASSIGN(view.limits, read_answer<LimitList>(limits));
  ALLOT_ASSIGN(view.machines, client.call<MachineList>(ListMachines{}));
  ALLOT_ASSIGN(view.jobs, client.call<PoolJobs>(ListPoolJobs{}));
  ALLOT_ASSIGN(view.pools, client.call<ResourcePoolList>(ListResourcePools{}));
  return view;
}

void draw_top(Result<PoolView> view) {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row < 2) size = {.ws_row = 24, .ws_col = 80};
  const std::string screen =
      view ? top_screen(*std::move(view), read_clocks().wall, size.ws_col, size.ws_row - 1U) : view.error().message;
  std::string output = "\x1b[H";
  for (const std::string_view line : split_exact(screen, '\n')) output += fmt::format("\x1b[K{}\n", line);
  fmt::print("{}\x1b[J\x1b[{};1Hq quits", output, size.ws_row);
  std::fflush(stdout);
}

bool asked_to_quit(Millis patience) {
  pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
  if (poll(&input, 1, static_cast<int>(std::min<int64_t>(patience.count(), INT32_MAX))) <= 0) return false;
  char key = 0;
  return read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == 'Q';
}

Result<int> top_main(const Arguments& arguments) {
  const Result<Seconds> interval = parse_duration(arguments.value("interval").value_or("2"), BareTime::seconds);
  if (!interval) return located("--interval", interval.error());
  if (*interval < Seconds{1}) return fail("--interval: the least is 1 second");
  ALLOT_ASSIGN(PoolView first, view_pool());
  if (arguments.has("once") || isatty(STDOUT_FILENO) == 0 || isatty(STDIN_FILENO) == 0) {
    fmt::print("{}\n", top_screen(std::move(first), read_clocks().wall, kUnboundedScreen, kUnboundedScreen));
    return 0;
  }
  take_terminal();
  draw_top(std::move(first));
  while (!asked_to_quit(*interval)) draw_top(view_pool());
  restore_terminal();
  return 0;
}

}  // namespace

Command top_command() {
  return {
      .name = "top",
      .summary = "Watch the pool's limits, users and machines",
      .usage = "[options]",
      .options = {{"interval", 'd', Takes::value, "SECONDS", "between updates (2)"},
                  {"once", 0, Takes::nothing, "", "print one screen and stop, as it does into a pipe"}},
      .examples = "allot top",
      .run = top_main,
      .heading = Heading::pool,
  };
}

}  // namespace allot::tools::native
