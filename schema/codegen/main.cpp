// Reads protoc's descriptor set and writes, for each .proto file, a header of plain structs and its codec.
// schema/proto/options.proto describes the mapping.
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>

#include <fmt/format.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

namespace {

namespace protobuf = google::protobuf;

// The numbers of the extensions in options.proto.
constexpr int kAsOption = 50001;
constexpr int kOrderedOption = 50002;

const protobuf::UnknownField* find_option(const protobuf::Message& options, int number) {
  const protobuf::UnknownFieldSet& fields = options.GetReflection()->GetUnknownFields(options);
  for (int i = 0; i < fields.field_count(); ++i) {
    if (fields.field(i).number() == number) return &fields.field(i);
  }
  return nullptr;
}

std::string without_suffix(std::string_view proto) {
  return std::string(proto.substr(0, proto.rfind('.')));
}

bool is_ours(const protobuf::FileDescriptor& file) {
  return file.package() == "allot";
}

std::string element_type(const protobuf::FieldDescriptor& field) {
  if (const auto* as = find_option(field.options(), kAsOption)) return std::string(as->length_delimited());
  if (field.is_map()) {
    return fmt::format("std::map<{}, {}, std::less<>>", element_type(*field.message_type()->map_key()),
                       element_type(*field.message_type()->map_value()));
  }
  switch (field.type()) {
    case protobuf::FieldDescriptor::TYPE_MESSAGE:
      return std::string(field.message_type()->name());
    case protobuf::FieldDescriptor::TYPE_ENUM:
      return std::string(field.enum_type()->name());
    case protobuf::FieldDescriptor::TYPE_STRING:
    case protobuf::FieldDescriptor::TYPE_BYTES:
      return "std::string";
    case protobuf::FieldDescriptor::TYPE_BOOL:
    case protobuf::FieldDescriptor::TYPE_DOUBLE:
      return std::string(field.type_name());
    default:
      // int32, int64, uint32 and uint64. Any other kind names no C++ type, and so fails to compile.
      return std::string(field.type_name()) + "_t";
  }
}

// Protobuf gives each field that is marked `optional` a oneof of its own.
bool is_optional(const protobuf::FieldDescriptor& field) {
  return field.containing_oneof() != nullptr && field.real_containing_oneof() == nullptr;
}

std::string member_type(const protobuf::FieldDescriptor& field) {
  if (field.is_repeated() && !field.is_map()) return fmt::format("std::vector<{}>", element_type(field));
  if (is_optional(field)) return fmt::format("std::optional<{}>", element_type(field));
  return element_type(field);
}

// END_CAUSE_TIME_LIMIT of the enum EndCause becomes EndCause::time_limit.
std::string declare(const protobuf::EnumDescriptor& type) {
  size_t prefix = type.name().size();
  for (const char c : type.name()) prefix += std::isupper(c) ? 1 : 0;
  std::string text = fmt::format("enum class {} : int32_t {{\n", type.name());
  for (int i = 0; i < type.value_count(); ++i) {
    std::string name(type.value(i)->name().substr(prefix));
    for (char& c : name) c = static_cast<char>(std::tolower(c));
    text += fmt::format("  {} = {},\n", name, type.value(i)->number());
  }
  return text + "};\n\n";
}

std::string declare(const protobuf::Descriptor& type) {
  std::string text =
      fmt::format("struct {0} {{\n  static constexpr std::string_view kMessageName = \"{0}\";\n", type.name());
  for (int i = 0; i < type.field_count(); ++i) {
    const protobuf::FieldDescriptor& field = *type.field(i);
    const protobuf::OneofDescriptor* choice = field.real_containing_oneof();
    if (choice == nullptr) {
      text += fmt::format("  {} {}{{}};\n", member_type(field), field.name());
    } else if (field.index_in_oneof() == 0) {
      text += "  std::variant<std::monostate";
      for (int j = 0; j < choice->field_count(); ++j) text += ", " + element_type(*choice->field(j));
      text += fmt::format("> {}{{}};\n", choice->name());
    }
  }
  const bool ordered = find_option(type.options(), kOrderedOption) != nullptr;
  return text + fmt::format(
                    "  {1}(const {0}&) const = default;\n}};\nvoid put_fields(std::string&, const {0}&);\n"
                    "bool get_field(const wire::Field&, {0}&);\n\n",
                    type.name(), ordered ? "auto operator<=>" : "bool operator==");
}

std::string define_codec(const protobuf::Descriptor& type) {
  std::string puts;
  std::string gets;
  for (int i = 0; i < type.field_count(); ++i) {
    const protobuf::FieldDescriptor& field = *type.field(i);
    std::string target = fmt::format("m.{}", field.name());
    if (const protobuf::OneofDescriptor* choice = field.real_containing_oneof()) {
      const int index = field.index_in_oneof() + 1;
      puts += fmt::format("  if (const auto* v = std::get_if<{}>(&m.{})) wire::put_present(out, {}, *v);\n", index,
                          choice->name(), field.number());
      target = fmt::format("m.{}.emplace<{}>()", choice->name(), index);
    } else {
      puts += fmt::format("  wire::put(out, {}, {});\n", field.number(), target);
    }
    gets += fmt::format("    case {}: return wire::get(field, {});\n", field.number(), target);
  }
  return fmt::format(
      "void put_fields([[maybe_unused]] std::string& out, [[maybe_unused]] const {0}& m) {{\n{1}}}\n"
      "bool get_field(const wire::Field& field, [[maybe_unused]] {0}& m) {{\n"
      "  switch (field.number) {{\n{2}    default: return true;\n  }}\n}}\n"
      "template std::string wire::encode(const {0}&);\n"
      "template std::optional<{0}> wire::decode<{0}>(std::string_view);\n\n",
      type.name(), puts, gets);
}

// An unchanged file keeps its time, so nothing that includes it is rebuilt.
bool write_if_changed(const std::string& path, const std::string& text) {
  std::ostringstream old;
  old << std::ifstream(path).rdbuf();
  return old.str() == text || (std::ofstream(path) << text).good();
}

bool generate(const protobuf::FileDescriptor& file, const std::string& folder) {
  const std::string stem = without_suffix(file.name());
  std::string header = fmt::format(
      "// Generated from {}.\n#pragma once\n#include <optional>\n#include <string_view>\n#include <variant>\n"
      "#include <vector>\n#include \"schema/base/shared_map.h\"\n#include \"schema/base/values.h\"\n#include "
      "\"schema/wire/message.h\"\n",
      file.name());
  for (int i = 0; i < file.dependency_count(); ++i) {
    if (is_ours(*file.dependency(i)))
      header += fmt::format("#include \"{}.h\"\n", without_suffix(file.dependency(i)->name()));
  }
  header += "\nnamespace allot {\nnamespace wire { struct Field; }\n\n";
  std::string source =
      fmt::format("#include \"{}.h\"\n#include \"schema/wire/fields.h\"\n\nnamespace allot {{\n\n", stem);
  for (int i = 0; i < file.enum_type_count(); ++i) header += declare(*file.enum_type(i));
  for (int i = 0; i < file.message_type_count(); ++i) {
    header += declare(*file.message_type(i));
    source += define_codec(*file.message_type(i));
  }
  return write_if_changed(fmt::format("{}/{}.h", folder, stem), header + "}\n") &&
         write_if_changed(fmt::format("{}/{}.cpp", folder, stem), source + "}\n");
}

}  // namespace

int main(int argc, char** argv) {
  protobuf::FileDescriptorSet files;
  std::ifstream in(argc == 3 ? argv[1] : "", std::ios::binary);
  if (!in || !files.ParseFromIstream(&in)) {
    fmt::print(stderr, "usage: allot-codegen DESCRIPTOR_SET OUTPUT_FOLDER\n");
    return 2;
  }
  protobuf::DescriptorPool pool;
  for (const protobuf::FileDescriptorProto& described : files.file()) {
    const protobuf::FileDescriptor* file = pool.BuildFile(described);
    if (file == nullptr || (is_ours(*file) && !generate(*file, argv[2]))) {
      fmt::print(stderr, "allot-codegen: cannot generate {}\n", described.name());
      return 1;
    }
  }
}
