// The generated structs against Protobuf's own reading of the same .proto files.
#include <doctest/doctest.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/util/message_differencer.h>

#include "schema/posix/files.h"
#include "schema/proto/submitter_link.h"

namespace allot {
namespace {

namespace pb = google::protobuf;

class RealProtobuf {
 public:
  RealProtobuf() {
    pb::FileDescriptorSet files;
    REQUIRE(files.ParseFromString(posix::read_file(posix::program_folder() + "/../generated/messages.desc").value()));
    for (const pb::FileDescriptorProto& file : files.file()) REQUIRE(pool_.BuildFile(file) != nullptr);
  }

  std::unique_ptr<pb::Message> make(const std::string& name, const std::string& text = "") {
    std::unique_ptr<pb::Message> message(factory_.GetPrototype(pool_.FindMessageTypeByName("allot." + name))->New());
    REQUIRE(pb::TextFormat::ParseFromString(text, message.get()));
    return message;
  }

 private:
  pb::DescriptorPool pool_;
  pb::DynamicMessageFactory factory_{&pool_};
};

const char* const kDemandText = R"(demand { group: 7 count: 3 priority: -5 submitted: 1500
  request { facts { user: "alice" time_limit: 0 } per_machine { key: "cpu" value: 25000 } machines: 2 exclusive: true
            priority_level: -2 required_nodes: "n1" required_nodes: "" ad { key: "Rank" value: "1" } } })";

FromSubmitter sample_demand() {
  Demand demand{.group = GroupId{7}, .count = 3, .submitted = WallTime{Millis{1500}}, .priority = -5};
  demand.request = {.facts = {.user = "alice", .time_limit = Seconds{0}},
                    .per_machine = {{"cpu", Amount{25000}}},
                    .machines = 2,
                    .exclusive = true,
                    .required_nodes = {"n1", ""},
                    .ad = {{"Rank", "1"}},
                    .priority_level = -2};
  return {demand};
}

TEST_CASE("Protobuf reads what the structs write, and they read what it writes") {
  RealProtobuf real;
  const auto expected = real.make("FromSubmitter", kDemandText);
  const auto read = real.make("FromSubmitter");
  REQUIRE(read->ParseFromString(wire::encode(sample_demand())));
  CHECK(pb::util::MessageDifferencer::Equals(*read, *expected));
  CHECK((wire::decode<FromSubmitter>(expected->SerializeAsString()) == sample_demand()));
}

TEST_CASE("a field from a later release is skipped") {
  const std::string field_1000_is_5 = "\xC0\x3E\x05";
  CHECK((wire::decode<FromSubmitter>(wire::encode(sample_demand()) + field_1000_is_5) == sample_demand()));
}

TEST_CASE("a field of each wire type is accepted exactly when Protobuf accepts it") {
  RealProtobuf real;
  // Field 1000 with each wire type but the two of groups, and then every length of a varint and of what follows it.
  for (const char type : {0, 1, 2, 5, 6, 7}) {
    for (size_t continued = 0; continued <= 11; ++continued) {
      for (size_t rest = 0; rest <= 1; ++rest) {
        const std::string bytes = std::string{static_cast<char>(0xC0 + type), 0x3E} + std::string(continued, '\x81') +
                                  '\x01' + std::string(rest, '\0');
        CAPTURE(bytes);
        CHECK(wire::decode<FromSubmitter>(bytes).has_value() == real.make("FromSubmitter")->ParseFromString(bytes));
      }
    }
  }
}

TEST_CASE("a message that is cut short is refused") {
  const std::string whole = wire::encode(sample_demand());
  for (size_t length = 1; length < whole.size(); ++length)
    CHECK_FALSE(wire::decode<FromSubmitter>(whole.substr(0, length)).has_value());
}

}  // namespace
}  // namespace allot
