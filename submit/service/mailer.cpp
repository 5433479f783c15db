#include "submit/service/mailer.h"

#include "schema/daemon/log.h"
#include "schema/posix/process.h"
#include "schema/text.h"

namespace allot::submit {
namespace {

constexpr int kMostMailHooks = 4;
constexpr size_t kMostWaitingMail = 10'000;
constexpr Seconds kMailTimeout{60};

void run_mail_hook(const Mail& mail) {
  const posix::User user = posix::user_with_id(mail.owner.uid, mail.owner.gid);
  posix::Program program{split_list(mail.program, " \t"), mail.environment, "/", user};
  program.words.insert(program.words.end(), {"-s", mail.subject, mail.recipient});
  if (program.environment) {
    program.environment->insert(program.environment->end(),
                                {"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + user.home, "USER=" + user.name});
  }
  const auto finished = posix::run_program(program, kMailTimeout, mail.subject + "\n");
  if (finished && finished->succeeded()) return;
  log::warning("mail to {}: {}: {}", mail.recipient, mail.program,
               finished ? printable(finished->failure()) : finished.error().message);
}

}  // namespace

void Mailer::send(Mail mail) {
  if (waiting_.size() >= kMostWaitingMail) {
    return log::warning("mail to {} is dropped: {} are waiting", mail.recipient, waiting_.size());
  }
  waiting_.push_back(std::move(mail));
  start_next();
}

void Mailer::start_next() {
  if (waiting_.empty() || running_ >= kMostMailHooks) return;
  ++running_;
  loop_.in_background([mail = std::move(waiting_.front())] { run_mail_hook(mail); },
                      [this] {
                        --running_;
                        start_next();
                      });
  waiting_.pop_front();
}

}  // namespace allot::submit
