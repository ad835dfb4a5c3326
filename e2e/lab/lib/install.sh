# shellcheck shell=bash
# Installs programs into the cache folder, and builds the lab's own tools.

check_prerequisites() {
  [[ $(uname -s) == Linux ]] || die "the lab runs only on Linux"
  # Class paths and the unquoted values in .lab/env could not hold others.
  [[ $STATE$CACHE =~ ^[[:alnum:]/._+@-]+$ ]] ||
    die "$STATE and $CACHE may contain only letters, digits and / . _ + @ -"
  local program advice missing=0
  while read -r program advice; do
    command -v "$program" >/dev/null || { say "$program is missing: $advice"; missing=1; }
  done <<'EOF'
go install it from https://go.dev/doc/install
micromamba install it from https://mamba.readthedocs.io
mvn install Maven and a JDK (apt-get install maven)
gcc install a C compiler (apt-get install gcc libc6-dev)
flock install util-linux (apt-get install util-linux)
setsid install util-linux (apt-get install util-linux)
EOF
  return "$missing"
}

build_tools() {
  mkdir -p "$STATE/bin"
  go build -C "$SOURCE" -buildvcs=false -o "$STATE/bin/" ./relay ./probe
  # Running servers have the library mapped, so it is replaced, not rewritten.
  gcc -shared -fPIC -Wall -o "$STATE/bin/loopback.new" "$SOURCE/lib/loopback.c" -ldl
  mv "$STATE/bin/loopback.new" "$STATE/bin/loopback.so"
}

probe() { "$STATE/bin/probe" "$@"; }

# install_once DIR INSTALLER ARG... runs INSTALLER DIR ARG..., unless that has
# been done. The receipt is written last, so an interrupted install is redone,
# as is one with other arguments. An installer runs once at a time, since Maven's
# and micromamba's own download folders are shared.
install_once() (
  local dir=$1 installer=$2 began
  shift 2
  installed() { [[ -f $dir/.receipt && $(<"$dir/.receipt") == "$*" ]]; }
  installed "$@" && return
  mkdir -p "$CACHE"
  exec 8>"$CACHE/$installer.lock"
  flock 8
  installed "$@" && return
  say "installing ${dir##*/}"
  began=$SECONDS
  rm -f "$dir/.receipt"
  rm -rf "$dir"
  # As a job, because a function called in a condition would run on past an error.
  "$installer" "$dir" "$@" >"$dir.log" 2>&1 &
  wait $! || die_with_log "$dir.log" "could not install ${dir##*/}"
  echo "$*" >"$dir/.receipt"
  say "installed ${dir##*/} in $((SECONDS - began))s"
)

# from_conda DIR ARG... takes micromamba's package specs and flags.
from_conda() {
  micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$@"
}

# from_debian DIR PACKAGE... unpacks packages, and those that they need and the
# system lacks. With package lists of its own, apt needs no root.
from_debian() {
  local dir=$1 deb
  local apt=(apt-get -q -o "Dir::State::Lists=$dir/apt/lists" -o "Dir::Cache=$dir/apt" -o Debug::NoLocking=1)
  mkdir -p "$dir"/apt/{lists,archives}/partial
  "${apt[@]}" update
  "${apt[@]}" install --yes --download-only --reinstall --no-install-recommends "${@:2}"
  for deb in "$dir"/apt/archives/*.deb; do dpkg-deb --extract "$deb" "$dir"; done
  rm -rf "$dir/apt"
}

# from_maven DIR GROUP:ARTIFACT:VERSION[:CLASSIFIER]... copies jars into DIR. A
# leading + brings in an artifact's dependencies too.
from_maven() {
  local dir=$1
  shift
  mkdir -p "$dir"
  print_pom "$@" >"$dir/pom.xml"
  mvn --batch-mode --no-transfer-progress --strict-checksums --file "$dir/pom.xml" \
    org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies \
    -DincludeScope=runtime -DoutputDirectory="$dir"
}

print_pom() {
  local jar group artifact version classifier
  echo '<project><modelVersion>4.0.0</modelVersion>'
  echo '<groupId>thermocline</groupId><artifactId>lab</artifactId><version>0</version><dependencies>'
  for jar; do
    IFS=: read -r group artifact version classifier <<<"${jar#+}"
    echo "<dependency><groupId>$group</groupId><artifactId>$artifact</artifactId><version>$version</version>"
    [[ -z $classifier ]] || echo "<classifier>$classifier</classifier>"
    [[ $jar == +* ]] || echo '<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>'
    echo '</dependency>'
  done
  echo '</dependencies></project>'
}
