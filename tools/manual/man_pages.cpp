#include "schema/base/text.h"
#include "tools/manual/manual.h"

namespace allot::tools {
namespace {

// Every character comes out as typed, so that an example can be pasted.
std::string roff(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '.' && (escaped.empty() || escaped.back() == '\n')) escaped += "\\&";
    switch (c) {
      case '\\':
        escaped += "\\e";
        break;
      case '-':
        escaped += "\\-";
        break;
      case '\'':
        escaped += "\\(aq";
        break;
      case '`':
        escaped += "\\(ga";
        break;
      default:
        escaped += c;
    }
  }
  return escaped;
}

std::string page_head(std::string_view name, int section, std::string_view summary) {
  return fmt::format(".TH {} {} \"\" \"Allot {}\" \"Allot Manual\"\n.nh\n.ad l\n.SH NAME\n{} \\- {}\n",
                     roff(to_upper(name)), section, ALLOT_VERSION, roff(name), roff(summary));
}

std::string verbatim_section(std::string_view title, std::string_view lines) {
  if (trim(lines).empty()) return "";
  return fmt::format(".SH {}\n.nf\n{}\n.fi\n", title, roff(trim(lines)));
}

std::string tagged_paragraph(std::string_view tag, std::string_view text) {
  return fmt::format(".TP\n\\fB{}\\fR\n{}\n", roff(tag), roff(text));
}

}  // namespace

std::string man_page(const Command& command) {
  std::string page = page_head(fmt::format("allot-{}", command.name), 1, command.summary);
  std::string forms;
  for (const std::string_view form : split_exact(trim(command.usage), '\n')) {
    forms += fmt::format("{} {}\n", typed_name(command), form);
  }
  page += verbatim_section("SYNOPSIS", forms);
  if (!command.notes.empty()) page += fmt::format(".SH DESCRIPTION\n{}\n", roff(trim(command.notes)));
  page += ".SH OPTIONS\n";
  for (const Option& option : command.options) {
    if (!option.help.empty()) page += tagged_paragraph(option_label(option, command), option.help);
  }
  page += tagged_paragraph("--help", "print a summary of this page");
  return page + verbatim_section("EXAMPLES", command.examples) + ".SH SEE ALSO\n.BR allot (1)\n";
}

std::string overview_man_page(const std::vector<Command>& commands) {
  std::string page = page_head("allot", 1, "run jobs under limits that hold across a whole pool");
  page += verbatim_section("SYNOPSIS", "allot COMMAND [options]");
  for (const bool borrowed : {false, true}) {
    page += borrowed ? ".SH BORROWED NAMES\nThese run alone once lib/allot/compat is on PATH, and always after allot.\n"
                     : ".SH COMMANDS\n";
    for (const Command& command : commands) {
      if (command.hidden || command.borrowed != borrowed) continue;
      page += tagged_paragraph(command.name, fmt::format("{}: allot-{}(1)", command.summary, command.name));
    }
  }
  page += ".SH ENVIRONMENT\n";
  page += tagged_paragraph("ALLOT_DIR", "the pool's folder; otherwise ~/.local/state/allot, then /var/lib/allot");
  page += tagged_paragraph("ALLOT_SOCKET", "the socket to call; an agent sets it for its jobs");
  page += ".SH EXIT STATUS\n0 on success, 75 for a refusal that a later try may not meet, and 1 for any other.\n";
  return page + ".SH SEE ALSO\n" + roff("allot-negotiator(8), allot-submitd(8), allot-agent(8)\n");
}

std::string daemon_man_page(std::string_view program, std::string_view summary, std::string_view help) {
  return page_head(program, 8, summary) + verbatim_section("DESCRIPTION", help) + ".SH SEE ALSO\n.BR allot (1)\n";
}

}  // namespace allot::tools
