# shellcheck shell=bash
# Installs conda-forge's packages in build-conda/. It needs no root, and writes nothing else but conda's own cache.

conda_folder=$PWD/build-conda

# A shell that conda has set up may have only a function of that name, and the program in a variable.
find_conda() {
  local name
  for name in micromamba "${MAMBA_EXE:-}" mamba conda "${CONDA_EXE:-}" ~/.local/bin/micromamba; do
    type -P "$name" && return
  done
  return 1
}

say_how_to_get_conda() {
  cat <<'TEXT'
conda-forge's compiler and libraries would serve, and need no root, but micromamba, mamba and conda are all missing.
Load your site's module for one of them, or install micromamba with its makers' script, and then run this again:
    bash <(curl -L https://micro.mamba.pm/install.sh)
TEXT
}

install_conda_packages() {
  local platform specs program action=create record=$conda_folder/allot-packages
  platform=linux-$(uname -m)
  specs=("${@/PLATFORM/${platform/x86_64/64}}")
  if [[ ! -f $record ]] || printf '%s\n' "${specs[@]}" | grep -qvxFf "$record"; then
    program=$(find_conda) || { say_how_to_get_conda >&2 && return 1; }
    # Without the record, the folder is what an interrupted run left.
    if [[ -f $record ]]; then action=install; else rm -rf "$conda_folder"; fi
    echo "== Installing conda-forge's packages in $conda_folder (about 1.5 GB)"
    "$program" "$action" -q -y -p "$conda_folder" --override-channels -c conda-forge "${specs[@]}" || return
    printf '%s\n' "${specs[@]}" >>"$record"
  fi
  PATH=$conda_folder/bin:$PATH
}
