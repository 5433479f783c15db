// A job whose licence server denied it a checkout has done nothing wrong, so it runs again after a pause.
#pragma once

#include <optional>
#include <string>

#include "schema/proto/settings.h"
#include "submit/core/queue/jobs.h"

namespace allot::submit {

// A job that passes such a command's exit code on is taken to have been denied too, though the loan has gone back.
void note_loan_ended(const Settings& settings, Attempt& attempt, const Tres& lent, int32_t exit_code);

// A sentence, if the code means a denied checkout of a token that the attempt held to its end or had on such a loan.
std::optional<std::string> denial_of(const Settings& settings, const Attempt& attempt, int32_t exit_code);

// Counts the denial, and sets when the job may start again. False if it has been denied too often in a row.
bool begin_pause(const Settings& settings, Ad& job, WallTime now);

}  // namespace allot::submit
