// The ways in which a command's value becomes attributes. Each is a Conversion.
#pragma once

#include <string>

#include "tools/submit_file/job_draft.h"

namespace allot::tools::convert {

// By the kind of value, into the row's attribute.
Status text(const Keyword& keyword, const std::string& value, JobDraft& job);
Status expression(const Keyword& keyword, const std::string& value, JobDraft& job);
Status integer(const Keyword& keyword, const std::string& value, JobDraft& job);
Status count(const Keyword& keyword, const std::string& value, JobDraft& job);
Status boolean(const Keyword& keyword, const std::string& value, JobDraft& job);
Status choice(const Keyword& keyword, const std::string& value, JobDraft& job);
Status duration(const Keyword& keyword, const std::string& value, JobDraft& job);
Status signal(const Keyword& keyword, const std::string& value, JobDraft& job);
Status request(const Keyword& keyword, const std::string& value, JobDraft& job);
Status size_request(const Keyword& keyword, const std::string& value, JobDraft& job);
// Adds a clause to what each GPU must meet. A row's note is the clause but for its figure.
Status gpu_requirement(const Keyword& keyword, const std::string& value, JobDraft& job);

// What Allot does not do: it is harmless, or the user is warned or refused with the row's note.
Status nothing(const Keyword& keyword, const std::string& value, JobDraft& job);
Status ignored(const Keyword& keyword, const std::string& value, JobDraft& job);
Status refused(const Keyword& keyword, const std::string& value, JobDraft& job);

// What to run, and its files.
Status executable(const Keyword& keyword, const std::string& value, JobDraft& job);
Status container_image(const Keyword& keyword, const std::string& value, JobDraft& job);
Status shell(const Keyword& keyword, const std::string& value, JobDraft& job);
Status arguments(const Keyword& keyword, const std::string& value, JobDraft& job);
Status environment(const Keyword& keyword, const std::string& value, JobDraft& job);
Status initial_folder(const Keyword& keyword, const std::string& value, JobDraft& job);
Status event_log(const Keyword& keyword, const std::string& value, JobDraft& job);
Status transfer_list(const Keyword& keyword, const std::string& value, JobDraft& job);
Status output_remaps(const Keyword& keyword, const std::string& value, JobDraft& job);
Status streaming(const Keyword& keyword, const std::string& value, JobDraft& job);

// When and as whom it runs.
Status universe(const Keyword& keyword, const std::string& value, JobDraft& job);
Status machine_count(const Keyword& keyword, const std::string& value, JobDraft& job);
Status limits(const Keyword& keyword, const std::string& value, JobDraft& job);
Status accounting(const Keyword& keyword, const std::string& value, JobDraft& job);
Status hold(const Keyword& keyword, const std::string& value, JobDraft& job);
Status retry_rule(const Keyword& keyword, const std::string& value, JobDraft& job);
Status notification(const Keyword& keyword, const std::string& value, JobDraft& job);

// A word such as true or no, or a constant expression.
Result<bool> read_boolean(const std::string& value);
// Another command's value as a boolean.
Result<bool> flag(JobDraft& job, std::string_view command, bool otherwise);
std::string_view unquoted(std::string_view value);

}  // namespace allot::tools::convert
