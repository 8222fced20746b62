# What the scripts in this folder share. Sourcing it moves to the root of the repository.
# shellcheck shell=bash disable=SC2034
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/weir
LIBRARY_PACKAGES=(liblua5.4-dev libzmq3-dev libmsgpack-dev libsimdjson-dev libxxhash-dev libcsv-dev zlib1g-dev
  libsqlite3-dev libmicrohttpd-dev libmosquitto-dev librdkafka-dev libcurl4-openssl-dev)
BUILD_PACKAGES=(gcc g++ make cmake pkgconf lua5.4 tzdata "${LIBRARY_PACKAGES[@]}")

say() { echo "${0##*/}: $*" >&2; }

die() {
  say "$@"
  exit 1
}

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# Installs those of the named Debian packages that are missing.
need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "this is not Debian; going on as if the likes of these were installed: $*"
    return
  fi
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f ' ${db:Status-Status}' "$package" 2>/dev/null) == *" installed"* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "installing ${missing[*]}"
  ((EUID == 0)) || command -v sudo >/dev/null || die "there is no sudo; as root, run: apt-get install ${missing[*]}"
  quietly as_root apt-get update
  quietly as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
}

# need_unpacked_package NAME: for a server, which Debian would start as a service if it were installed. Its files go
# into $CACHE/NAME, and the specs start it on loopback.
need_unpacked_package() {
  [[ -d $CACHE/$1 ]] && return
  if ! command -v apt-get >/dev/null; then
    say "this is not Debian; going on as if the like of $1 were installed"
    return
  fi
  say "unpacking $1 in $CACHE/$1"
  mkdir -p "$CACHE"
  local work
  work=$(mktemp -d "$CACHE/$1.XXXXXX")
  (cd "$work" && { apt-get download "$1" &>/dev/null || { quietly as_root apt-get update && quietly apt-get download "$1"; }; })
  dpkg-deb --extract "$work"/*.deb "$work/files"
  mv -T "$work/files" "$CACHE/$1" || [[ -d $CACHE/$1 ]]
  rm -rf "$work"
}

# need_conda_package NAME VERSION: for what Debian does not have. It goes from conda-forge into $CACHE/NAME.
need_conda_package() {
  compgen -G "$CACHE/$1/conda-meta/$1-$2*" >/dev/null && return
  command -v micromamba >/dev/null || die "this needs $1 $2, and micromamba to fetch it from conda-forge"
  say "installing $1 $2 in $CACHE/$1"
  quietly micromamba create -y -p "$CACHE/$1" -c conda-forge "$1=$2"
}

# Runs a command, and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || die "$* failed:"$'\n'"$output"
}

# configure FOLDER [CMAKE_OPTION...]
configure() {
  need_packages "${BUILD_PACKAGES[@]}"
  quietly cmake -S . -B "$@"
}

# build FOLDER [TARGET...]
build() {
  say "building in $1"
  quietly cmake --build "$1" --parallel "$(nproc)" ${2:+--target "${@:2}"}
}

# Prints the comment at the top of the running script.
usage() { sed -n '2,/^[^#]/s/^# \?//p' "scripts/${0##*/}"; }
