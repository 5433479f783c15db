#include <algorithm>

#include "config/language/configuration.h"
#include "schema/posix/files.h"
#include "tools/migrate/condor_readers.h"

namespace allot::tools::migrate {

const std::string_view kCondorExportScript = R"sh(#!/bin/bash
# Copies HTCondor's configuration, and exports its state, into a folder for `allot migrate htcondor`. It changes nothing
# in HTCondor. Run it as root on the access point, with HTCondor's own commands first on PATH. If the central manager is
# another machine, copy the files of its config.d that set limits and quotas into FOLDER/config.d.
# Usage: bash THIS FOLDER
set -euo pipefail
folder=${1:?give a folder}
mkdir -p "$folder"/{exports,config.d,included}
shopt -s nocasematch
declare -A copies=() included=()
# A file that is included is copied too, and is read at that line and nowhere else.
copy() {
  local line file
  while IFS= read -r line || [[ $line ]]; do
    if [[ $line =~ ^[[:blank:]]*include([[:blank:]]+ifexist)?[[:blank:]]*:[[:blank:]]*(.*[^[:space:]]) ]] &&
      file=$(_CONDOR_INCLUDED=${BASH_REMATCH[2]} condor_config_val INCLUDED) && [[ -f $file ]]; then
      if [[ ! ${included[$file]-} ]]; then
        included[$file]=included/${#included[@]}-$(basename "$file")
        copy "$file" "${included[$file]}"
      fi
      line="include : \$(CONFIG_ROOT)/${included[$file]}"
    fi
    printf '%s\n' "$line"
  done <"$1" >"$folder/$2"
  chmod --reference="$1" "$folder/$2"
}
sources=$(condor_config_val -config 2>&1) || { echo "$sources" >&2; exit 1; }
number=0
while read -r file; do
  if ((number++ == 0)); then name=condor_config; else name=config.d/$(printf %03d "$number")-$(basename "$file"); fi
  if [[ -f $file ]]; then copies[$file]=$name; copy "$file" "$name"; fi
done < <(sed -n 's/^\t//p' <<<"$sources")
for file in "${!included[@]}"; do [[ ! ${copies[$file]-} ]] || rm "$folder/${copies[$file]}"; done
cd "$folder/exports"
date +%s >exported-at
condor_history -long -forwards >history.txt
condor_q -allusers -long -attributes ClusterId >queue.txt
condor_userprio -allusers -long >priorities.txt
condor_status -long -attributes Machine,TotalCpus,TotalMemory,TotalGPUs >machines.txt
)sh";

namespace {

constexpr Seconds kCondorHalfLife{86400};

// The copies of its local files are read in place of those that it names, and its folders are left to HTCondor.
std::vector<std::string> lines_for_the_copy(const std::string& folder) {
  const auto path_if_there = [&](const std::string& name) {
    return posix::exists(folder + "/" + name) ? "$(CONFIG_ROOT)/" + name : std::string();
  };
  return {"LOCAL_CONFIG_DIR = " + path_if_there("config.d"),
          "LOCAL_CONFIG_FILE = " + path_if_there("condor_config.local"), "EXECUTE ="};
}

Result<Seconds> half_life_in(const std::string& folder, const std::vector<std::string>& lines) {
  ALLOT_ASSIGN(const config::Configuration configuration,
               config::parse_configuration(
                   folder + "/allot.conf",
                   fmt::format("CONFIG_ROOT = {}\ninclude : condor_config\n{}\ninclude ifexist : config.d/*\n"
                               "include ifexist : condor_config.local\n",
                               folder, join(lines, "\n"))));
  ALLOT_ASSIGN(const std::optional<std::string> value, configuration.value_of("PRIORITY_HALFLIFE"));
  return Seconds{
      static_cast<int64_t>(std::clamp(parse_real(value.value_or("")).value_or(kCondorHalfLife.count()), 1.0, 1e9))};
}

}  // namespace

Result<Site> read_condor_site(const std::string& folder) {
  if (!posix::exists(folder + "/condor_config")) return fail("{} has no condor_config", folder);
  Site site{.root_file = "condor_config", .settings = lines_for_the_copy(folder)};
  ALLOT_ASSIGN(const Seconds half_life, half_life_in(folder, site.settings));
  site.settings.push_back(fmt::format("PRIORITY_HALFLIFE = {}", half_life.count()));
  const Exports exports(folder, site.notes);
  const auto read = [&](std::string_view name, std::string_view what, Status (*reader)(const Export&, Site&)) {
    return exports.read(name, what, [&](const Export& file) { return reader(file, site); });
  };
  ALLOT_TRY(read("history.txt", "the history was", read_condor_history));
  ALLOT_TRY(read("queue.txt", "", read_condor_queue));
  ALLOT_TRY(read("machines.txt", "", read_condor_machines));
  ALLOT_TRY(exports.read("priorities.txt", "past use was", [&](const Export& file) {
    return read_user_priorities(file, exports.date(), half_life, site);
  }));
  return site;
}

}  // namespace allot::tools::migrate
