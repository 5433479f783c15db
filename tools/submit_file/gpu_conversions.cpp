#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/classad/old_syntax.h"
#include "tools/submit_file/conversions.h"

namespace allot::tools::convert {
namespace {

// CUDA counts 12.1 as 12010.
std::optional<int64_t> cuda_version_number(const std::string& value) {
  const std::vector<std::string_view> parts = split_exact(value, '.');
  const int64_t major = parse_integer(parts[0]).value_or(-1);
  const int64_t minor = parts.size() > 1 ? parse_integer(parts[1]).value_or(-1) : 0;
  if (parts.size() > 2 || major < 0 || minor < 0 || minor > 99 || (major >= 1000 && parts.size() > 1))
    return std::nullopt;
  return major >= 1000 ? major : major * 1000 + minor * 10;
}

Result<std::string> gpu_clause(const Keyword& keyword, const std::string& value) {
  if (keyword.note.empty()) return value;
  if (keyword.note.starts_with("MaxSupportedVersion")) {
    const std::optional<int64_t> version = cuda_version_number(value);
    if (!version) return fail("'{}' is not a version of CUDA, such as 12.1", printable(value));
    return fmt::format("{} {}", keyword.note, *version);
  }
  if (keyword.note.starts_with("GlobalMemoryMb")) {
    if (const Result<int64_t> mib = parse_size(value, SizeUnit::mib)) return fmt::format("{} {}", keyword.note, *mib);
  }
  const Result<classad::Expr> figure = classad::parse_typed(value);
  if (!figure || (figure->literal() != nullptr && !figure->literal()->as_real()))
    return fail("'{}' is not a number, a size or an expression", printable(value));
  return fmt::format(fmt::runtime(figure->literal() != nullptr ? "{} {}" : "{} ({})"), keyword.note, value);
}

}  // namespace

Status gpu_requirement(const Keyword& keyword, const std::string& value, JobDraft& job) {
  ALLOT_ASSIGN(const std::string gpus, job.value_of("request_gpus"));
  ALLOT_ASSIGN(const std::string gres, job.value_of("gres"));
  if (gpus.empty() && gres.empty()) job.warn("has no effect without request_gpus");
  const classad::Expr* found = job.ad.find(keyword.attribute);
  const std::string earlier = found != nullptr ? found->unparse() : "";
  ALLOT_ASSIGN(const std::string clause, gpu_clause(keyword, value));
  ALLOT_TRY(expression(keyword, clause, job));
  return earlier.empty() ? Status() : expression(keyword, fmt::format("({}) && ({})", earlier, clause), job);
}

}  // namespace allot::tools::convert
