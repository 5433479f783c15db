#include "schema/daemon/log.h"

#include <array>
#include <atomic>
#include <mutex>

#include <spdlog/logger.h>
#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "schema/base/text.h"
#include "schema/posix/process.h"

namespace allot::log {
namespace {

const bool g_debug_forced = posix::environment_value("ALLOT_LOG") == "debug";
std::atomic<Level> g_least_level = g_debug_forced ? Level::debug : Level::info;
std::mutex g_logger_mutex;

std::unique_ptr<spdlog::logger> logger_for(spdlog::sink_ptr sink) {
  auto logger = std::make_unique<spdlog::logger>("allot", std::move(sink));
  logger->set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %l %v");
  logger->set_level(spdlog::level::debug);
  logger->flush_on(spdlog::level::debug);
  // A full disk must not stop a daemon, and there is nowhere else to say so.
  logger->set_error_handler([](const std::string&) {});
  return logger;
}

std::unique_ptr<spdlog::logger>& current_logger() {
  static auto logger = logger_for(std::make_shared<spdlog::sinks::stderr_sink_st>());
  return logger;
}

}  // namespace

void open(const std::string& path) {
  try {
    auto opened = logger_for(std::make_shared<spdlog::sinks::basic_file_sink_st>(path));
    const std::lock_guard lock(g_logger_mutex);
    current_logger() = std::move(opened);
  } catch (const spdlog::spdlog_ex& problem) {
    warning("cannot open the log: {}", problem.what());
  }
}

void set_level(std::string_view name) {
  if (g_debug_forced) return;
  g_least_level = name == "debug"            ? Level::debug
                  : name.starts_with("warn") ? Level::warning
                  : name == "error"          ? Level::error
                                             : Level::info;
}

bool enabled(Level level) {
  return level >= g_least_level;
}

void write(Level level, std::string_view line) {
  constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  if (!enabled(level)) return;
  const std::lock_guard lock(g_logger_mutex);
  current_logger()->log(kLevels[static_cast<size_t>(level)], spdlog::string_view_t(printable(line)));
}

}  // namespace allot::log
