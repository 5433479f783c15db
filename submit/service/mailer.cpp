#include "submit/service/mailer.h"

#include "schema/base/text.h"
#include "schema/daemon/log.h"
#include "schema/posix/process.h"

namespace allot::submit {
namespace {

constexpr size_t kMailHooksOfOneUser = 4;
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

Mailer::Mailer(net::EventLoop& loop) : hooks_(loop, kMailHooksOfOneUser) {}

void Mailer::send(Mail mail) {
  const uint32_t uid = mail.owner.uid;
  if (hooks_.waiting(uid) >= kMostWaitingMail) {
    return log::warning("mail to {} is dropped: {} of {}'s are waiting", mail.recipient, kMostWaitingMail,
                        mail.owner.user);
  }
  hooks_.add(uid, [mail = std::move(mail)] { run_mail_hook(mail); });
}

}  // namespace allot::submit
