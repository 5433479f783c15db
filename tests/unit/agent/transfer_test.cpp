#include <unistd.h>

#include "submit/channel/job_files.h"
#include "tests/unit/agent/temporary_folder.h"

namespace allot::submit {
namespace {

using FileNames = std::vector<std::string>;

LiveAttempt attempt_in(const testing::TemporaryFolder& folder, FileTransfer files) {
  return {.launch = {.uid = geteuid(), .gid = getegid(), .folder = folder.path(), .transfer = std::move(files)}};
}

// The failure, or nothing.
std::string put_all(JobFiles& files, const std::vector<FilePiece>& pieces) {
  for (const FilePiece& piece : pieces) {
    const FilePiece answer = files.put_output({.piece = piece, .last = true});
    if (answer.kind == PieceKind::failure) return answer.data;
  }
  return "";
}

FilePiece file_piece(std::string name, std::string data = "data") {
  return {.name = std::move(name), .mode = 0644, .data = std::move(data)};
}

const FilePiece kEndPiece{.kind = PieceKind::end};

TEST_CASE("input arrives whole, in bounded pieces") {
  const testing::TemporaryFolder home;
  const testing::TemporaryFolder scratch;
  const std::string large(2 * transfer::kPieceBytes + 5, 'x');
  home.write("large", large);
  home.write("empty", "");
  home.write("tree/deep/a", "a");
  home.write("flat/b", "b");
  JobFiles files(attempt_in(home, {.inputs = {"large", home / "empty", "tree", "flat/"}}));
  transfer::PieceWriter writer([&](const std::string& name) { return scratch / name; }, "t",
                               posix::Durability::unsynced);
  for (FilePiece piece; (piece = files.next_input()).kind != PieceKind::end;) {
    REQUIRE(piece.data.size() <= transfer::kPieceBytes);
    REQUIRE(writer.add(piece));
  }
  REQUIRE(writer.commit());
  CHECK(scratch.names() == FileNames{"b", "empty", "large", "tree"});
  CHECK((scratch.read("large") == large));
  CHECK(scratch.read("tree/deep/a") == "a");
}

TEST_CASE("an input that cannot be sent is named") {
  const testing::TemporaryFolder home;
  home.write("loop/a", "a");
  REQUIRE(symlink("..", (home / "loop/up").c_str()) == 0);
  for (const std::string name : {"absent", "loop", "/dev/zero", "https://example.invalid/a"}) {
    JobFiles files(attempt_in(home, {.inputs = {name}}));
    FilePiece piece;
    while (piece.kind == PieceKind::file || piece.kind == PieceKind::folder) piece = files.next_input();
    CHECK(piece.kind == PieceKind::failure);
    CHECK(piece.data.find(name) != std::string::npos);
  }
}

TEST_CASE("output appears whole or not at all") {
  const testing::TemporaryFolder home;
  home.write("a", "old");
  JobFiles files(attempt_in(home, {}));
  REQUIRE(put_all(files, {file_piece("a"), file_piece("b")}).empty());
  CHECK(home.read("a") == "old");
  SUBCASE("the last piece comes") {
    CHECK(put_all(files, {kEndPiece}).empty());
    CHECK(home.names() == FileNames{"a", "b"});
    CHECK(home.read("a") == "data");
  }
  SUBCASE("the connection breaks") {
    files.abandon();
    CHECK(home.names() == FileNames{"a"});
  }
  SUBCASE("a folder is in one file's way") {
    home.write("b/kept", "");
    CHECK(put_all(files, {kEndPiece}).find(home / "b") != std::string::npos);
    CHECK(home.read("a") == "old");
  }
}

TEST_CASE("output goes where it is remapped, and a folder is merged") {
  const testing::TemporaryFolder home;
  home.write("tree/kept", "kept");
  JobFiles files(attempt_in(
      home, {.outputs = {"out/a", "b", "tree"}, .outputs_listed = true, .remaps = {{"out/a", "x"}, {"b", "tree/"}}}));
  CHECK(put_all(files, {file_piece("a"),
                        file_piece("b"),
                        {.kind = PieceKind::folder, .name = "tree"},
                        file_piece("tree/new"),
                        kEndPiece})
            .empty());
  CHECK(home.names() == FileNames{"tree", "x"});
  CHECK(posix::list_folder(home / "tree").value() == FileNames{"b", "kept", "new"});
}

TEST_CASE("output stays within the job's folders") {
  const testing::TemporaryFolder top;
  const testing::TemporaryFolder home;
  top.write("other", "kept");
  REQUIRE(symlink(top.path().c_str(), (home / "folder").c_str()) == 0);
  REQUIRE(symlink((top / "other").c_str(), (home / "file").c_str()) == 0);
  JobFiles files(attempt_in(home, {}));
  for (const std::string& name : FileNames{"../x", top / "other", "", "..", "folder/other", "_condor_stdout"}) {
    CHECK(!put_all(files, {file_piece(name), kEndPiece}).empty());
  }
  CHECK(
      !put_all(files, {{.kind = PieceKind::folder, .name = "folder"}, file_piece("folder/other"), kEndPiece}).empty());
  CHECK(put_all(files, {file_piece("file"), kEndPiece}).empty());
  CHECK(top.read("other") == "kept");
  CHECK(home.names() == FileNames{"file", "folder"});

  JobFiles listed(attempt_in(home, {.outputs = {"a"}, .outputs_listed = true}));
  CHECK(put_all(listed, {file_piece(".profile")}) == ".profile: the job lists no such output");
}

}  // namespace
}  // namespace allot::submit
