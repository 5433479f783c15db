// The -af, -format, -long and -json forms of a listing, which every command that lists ads shares.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "schema/classad/ad.h"
#include "tools/cli/command.h"

namespace allot::tools {

struct ListedJobs;

// `options`, followed by the rows "autoformat|af", "format", "long" (-l), "json", "attributes" and "constraint".
std::vector<Option> with_ad_output_options(std::vector<Option> options);

// Prints ads on stdout as those options ask:
//   ALLOT_ASSIGN(AdOutput output, AdOutput::from(arguments));
//   request.attributes = output.attributes();
//   if (output.chosen()) { for (...) output.print(ad); output.finish(); } else { the command's own table }
class AdOutput {
 public:
  // Fails on an expression that does not parse, a bad format, or forms that exclude one another.
  static Result<AdOutput> from(const Arguments& arguments);

  AdOutput(AdOutput&& other) noexcept;
  AdOutput& operator=(AdOutput&& other) noexcept;
  ~AdOutput();

  // Whether any of the forms was asked for.
  bool chosen() const;
  // The attributes that it reads. Empty is all of them.
  std::vector<std::string> attributes() const;

  void print(const classad::Ad& ad);
  // Prints each of the jobs. What they share is worked out once.
  void print(const ListedJobs& jobs);
  // Prints what had to wait for the last ad.
  void finish();

  // What print() and finish() would write.
  std::string render(const classad::Ad& ad);
  std::string render_end();

 private:
  struct State;
  explicit AdOutput(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

// "Name = expression" lines, sorted by name, as -long prints them.
std::string long_form(const classad::Ad& ad);

// All the -constraint options as one expression, which is `true` if there are none. For ads that the tool filters
// itself.
Result<classad::Expr> constraint_of(const Arguments& arguments);
// Whether the ad meets it, now.
bool meets(const classad::Ad& ad, const classad::Expr& constraint);

}  // namespace allot::tools
