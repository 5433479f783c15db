#include "tools/accounts/listing.h"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include "config/accounts/words.h"
#include "schema/base/text.h"
#include "tools/cli/table.h"

namespace allot::tools {
namespace {

using ListingJson = nlohmann::ordered_json;

constexpr int64_t kWidestListedColumn = 1000;

Result<size_t> listed_column(const ListedRecord& heading, std::string_view name) {
  std::vector<std::string> names;
  for (size_t i = 0; i < heading.size(); ++i) {
    if (config::is_spelling(heading[i].spellings, name)) return i;
    names.push_back(config::first_spelling(heading[i].spellings));
  }
  for (size_t i = 0; i < heading.size(); ++i) {
    for (const std::string_view spelling : split_exact(heading[i].spellings, '|')) {
      if (!name.empty() && istarts_with(spelling, name)) return i;
    }
  }
  const std::string hint = suggestion(name, names);
  return fail("format: there is no column '{}'{}", name,
              hint.empty() ? "; the columns are " + join(names, ", ") : hint);
}

std::string fitted_cell(const std::string& text, int width) {
  const auto room = static_cast<size_t>(std::abs(width));
  if (text.size() > room) return text.substr(0, room - 1) + '+';
  const std::string padding(room - text.size(), ' ');
  return width < 0 ? text + padding : padding + text;
}

ListingJson json_figure(double number) {
  return number == std::floor(number) ? ListingJson(static_cast<int64_t>(number)) : ListingJson(number);
}

ListingJson json_record(const ListedRecord& record) {
  ListingJson object = ListingJson::object();
  for (const ListedCell& cell : record) {
    ListingJson& value = object[config::first_spelling(cell.spellings)];
    if (std::holds_alternative<std::monostate>(cell.value)) value = cell.text;
    if (const auto* on = std::get_if<bool>(&cell.value)) value = *on;
    if (const auto* number = std::get_if<double>(&cell.value)) value = json_figure(*number);
    if (const auto* names = std::get_if<std::vector<std::string>>(&cell.value)) value = *names;
    if (const auto* tres = std::get_if<Tres>(&cell.value)) {
      value = ListingJson::object();
      for (const auto& [name, amount] : *tres) value[name] = json_figure(amount.real());
    }
  }
  return object;
}

std::vector<std::string> listed_key(const ListedRecord& record, const std::vector<std::string>& keys) {
  std::vector<std::string> values;
  for (const std::string& key : keys) {
    if (const auto column = listed_column(record, key)) values.push_back(record[*column].text);
  }
  return values;
}

}  // namespace

Result<StoreListing> choose_columns(const StoreListing& listing, const std::vector<std::string>& format) {
  if (format.empty() && listing.usual.empty()) return listing;
  StoreListing chosen{.records = std::vector<ListedRecord>(listing.records.size())};
  for (const std::string& item : format.empty() ? listing.usual : format) {
    const size_t percent = item.find('%');
    ALLOT_ASSIGN(const size_t column, listed_column(listing.heading, item.substr(0, percent)));
    chosen.heading.push_back(listing.heading[column]);
    if (percent != std::string::npos) {
      const auto width = parse_integer(item.substr(percent + 1));
      if (!width || *width == 0 || *width < -kWidestListedColumn || *width > kWidestListedColumn)
        return fail("format: '{}' needs a width from 1 to {} after the %", item, kWidestListedColumn);
      chosen.heading.back().width = static_cast<int>(*width);
    }
    for (size_t i = 0; i < listing.records.size(); ++i) chosen.records[i].push_back(listing.records[i][column]);
  }
  return chosen;
}

std::string boxed_listing(const StoreListing& listing) {
  Table table(1);
  for (const ListedCell& cell : listing.heading) table[0].push_back(to_upper(config::first_spelling(cell.spellings)));
  for (const ListedRecord& record : listing.records) {
    auto& row = table.emplace_back();
    for (const ListedCell& cell : record) row.push_back(cell.text);
  }
  return boxed_table(table);
}

std::string slurm_listing(const StoreListing& listing, const SlurmLayout& layout) {
  std::string text;
  const auto add_line = [&](const auto& text_of) {
    for (size_t i = 0; i < listing.heading.size(); ++i) {
      const std::string cell = printable(text_of(i));
      const bool is_last = i + 1 == listing.heading.size();
      text += layout.parsable ? cell + (is_last && !layout.closing_bar ? "" : "|")
                              : fitted_cell(cell, listing.heading[i].width) + ' ';
    }
    text += '\n';
  };
  if (layout.heading) add_line([&](size_t i) { return config::first_spelling(listing.heading[i].spellings); });
  if (layout.heading && !layout.parsable)
    add_line([&](size_t i) { return std::string(std::abs(listing.heading[i].width), '-'); });
  for (const ListedRecord& record : listing.records) add_line([&](size_t i) { return record[i].text; });
  return text;
}

std::string json_listing(const StoreListing& listing, const NestedListing& nested) {
  std::multimap<std::vector<std::string>, const ListedRecord*> beneath;
  if (nested.listing != nullptr) {
    for (const ListedRecord& record : nested.listing->records)
      beneath.emplace(listed_key(record, nested.keys), &record);
  }
  ListingJson list = ListingJson::array();
  for (const ListedRecord& record : listing.records) {
    list.push_back(json_record(record));
    if (nested.listing == nullptr) continue;
    ListingJson& children = list.back()[nested.name] = ListingJson::array();
    for (auto [at, end] = beneath.equal_range(listed_key(record, nested.keys)); at != end; ++at)
      children.push_back(json_record(*at->second));
  }
  return list.dump(2, ' ', /*ensure_ascii=*/true, ListingJson::error_handler_t::replace) + '\n';
}

}  // namespace allot::tools
