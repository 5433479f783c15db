// A study as text, as JSON and as a page.
#pragma once

#include "tools/cli/table.h"
#include "tools/simulate/study.h"

namespace allot::tools {

struct StudySection {
  std::string title;
  Table rows;
  const SeatCurve* curve = nullptr;  // if that is what it shows
};

// What the text and the page both say. A long list of users keeps its two ends.
std::vector<StudySection> study_sections(const Study& study, size_t most_users);
std::string wait_in_words(double seconds);

std::string study_text(const Study& study);
std::string study_json(const Study& study);
// One file, with nothing fetched from outside.
std::string study_html(const Study& study, std::string_view source);

}  // namespace allot::tools
