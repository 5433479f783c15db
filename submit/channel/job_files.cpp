#include "submit/channel/job_files.h"

#include <algorithm>
#include <cerrno>

#include "schema/base/text.h"
#include "schema/jobs/job_id.h"
#include "schema/transfer/file_names.h"

namespace allot::submit {
namespace {

// A path that ends in a slash stands for the folder's contents, whose names only the machine knows.
bool may_bring_back(const FileTransfer& files, const std::string& name) {
  return !files.outputs_listed || std::any_of(files.outputs.begin(), files.outputs.end(), [&](const std::string& path) {
    return path.ends_with('/') || path == "." || transfer::last_name(path) == name;
  });
}

std::optional<std::string> remap_of(const FileTransfer& files, const std::string& name) {
  if (const auto found = files.remaps.find(name); found != files.remaps.end()) return found->second;
  for (const std::string& path : files.outputs) {
    const auto found = files.remaps.find(path);
    if (found != files.remaps.end() && transfer::last_name(path) == name) return found->second;
  }
  return std::nullopt;
}

}  // namespace

Result<posix::ActingAs> JobFiles::act_as_owner() {
  if (!attempt_.launch.transfer) return fail("job {} transfers no files", to_string(attempt_.claim.job));
  if (!owner_) owner_ = posix::user_with_id(attempt_.launch.uid, attempt_.launch.gid);
  return posix::ActingAs::user(*owner_);
}

FilePiece JobFiles::next_input() {
  const Result<posix::ActingAs> acting = act_as_owner();
  if (!acting) return transfer::failure_piece(acting.error(), EPERM);
  if (!reader_) reader_.emplace(input_sources());
  return reader_->next();
}

// Of two with one name, the later stays.
std::vector<transfer::Source> JobFiles::input_sources() const {
  const Launch& launch = attempt_.launch;
  const FileTransfer files = launch.transfer.value_or(FileTransfer{});
  std::vector<transfer::Source> sources;
  for (const std::string& path : files.inputs) {
    const bool contents = path.ends_with('/') || transfer::last_name(path) == ".";
    sources.push_back({in_job_folder(path), contents ? "" : transfer::last_name(path)});
  }
  if (files.executable && launch.script.empty()) {
    sources.push_back({in_job_folder(launch.program), transfer::last_name(launch.program), true});
  }
  if (transfer::is_stream_file(launch.input)) sources.push_back({launch.input, std::string(transfer::kInputName)});
  if (files.on_eviction && posix::is_folder(checkpoint_folder())) {
    sources.push_back({.path = checkpoint_folder(), .from_checkpoint = true});
  }
  return sources;
}

FilePiece JobFiles::put_output(const PutOutput& put) {
  const Result<posix::ActingAs> acting = act_as_owner();
  if (!acting) return transfer::failure_piece(acting.error(), EPERM);
  errno = 0;
  const Status written = write_output(put);
  FilePiece answer = written ? FilePiece{.kind = PieceKind::end} : transfer::failure_piece(written.error(), errno);
  if (writer_ && (!written || put.piece.kind == PieceKind::end || put.piece.kind == PieceKind::failure)) {
    writer_->discard();
    writer_.reset();
  }
  return answer;
}

Status JobFiles::write_output(const PutOutput& put) {
  if (!writer_) {
    writer_.emplace([this, checkpoint = put.checkpoint](auto& name) { return output_destination(name, checkpoint); },
                    std::to_string(static_cast<uint64_t>(attempt_.claim.id)), posix::Durability::synced);
  }
  if (put.piece.kind == PieceKind::failure) return {};
  return put.piece.kind == PieceKind::end ? commit_output(put.last) : writer_->add(put.piece);
}

Status JobFiles::commit_output(bool last) {
  ALLOT_TRY(writer_->commit());
  // The job has ended, so what earlier attempts left is of no more use.
  if (last) (void)posix::remove_tree(checkpoint_folder());
  return {};
}

Result<std::string> JobFiles::output_destination(const std::string& name, bool checkpoint) const {
  const Launch& launch = attempt_.launch;
  if (name == transfer::kOutputName || name == transfer::kErrorName) {
    const std::string& path = name == transfer::kOutputName ? launch.output : launch.error;
    if (!transfer::is_stream_file(path)) return fail("{}: the job asked for no such stream", name);
    if (launch.make_folders) ALLOT_TRY(posix::make_folders(posix::parent_folder(path)));
    return path;
  }
  const FileTransfer files = launch.transfer.value_or(FileTransfer{});
  if (checkpoint && files.on_eviction) {
    ALLOT_TRY(posix::make_folders(checkpoint_folder(), 0700));
    return checkpoint_folder() + "/" + name;
  }
  if (checkpoint || !may_bring_back(files, name)) return fail("{}: the job lists no such output", printable(name));
  const std::optional<std::string> remap = remap_of(files, name);
  if (remap && remap->find("://") != std::string::npos) return fail("{}: URLs are not transferred", *remap);
  return in_job_folder(!remap ? name : remap->ends_with('/') ? *remap + name : *remap);
}

void JobFiles::abandon() {
  reader_.reset();
  if (!writer_) return;
  if (const Result<posix::ActingAs> acting = act_as_owner()) writer_->discard();
  writer_.reset();
}

std::string JobFiles::in_job_folder(const std::string& path) const {
  return path.starts_with('/') || path.find("://") != std::string::npos ? path : attempt_.launch.folder + "/" + path;
}

std::string JobFiles::checkpoint_folder() const {
  return in_job_folder(fmt::format(".allot-checkpoint-{}-{}", attempt_.claim.submitter, to_string(attempt_.claim.job)));
}

}  // namespace allot::submit
