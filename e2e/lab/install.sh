#!/usr/bin/env bash
# Installs a program that a test or a benchmark starts by itself, unless that has
# been done, and prints its folder. lab.Install calls this.
#
# shellcheck source-path=SCRIPTDIR
set -euo pipefail

SOURCE=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)
source "$SOURCE/lib/settings.sh"
source "$SOURCE/lib/install.sh"
source "$SOURCE/lib/process.sh"
source "$SOURCE/lib/redis.sh"

say() { printf 'lab: %s\n' "$*" >&2; }
die() { say "$@"; exit 1; }

# provide FOLDER[/INSIDE] INSTALLER ARG...
provide() {
  install_once "$CACHE/${1%%/*}" "${@:2}"
  echo "$CACHE/$1"
}

jdk() { provide "openjdk-$1/lib/jvm" from_conda "openjdk=$1"; }

# from_pypi DIR PACKAGE... makes a virtual environment.
from_pypi() {
  python3 -m venv "$1"
  "$1/bin/pip" install --disable-pip-version-check --no-compile --only-binary :all: "${@:2}"
}

# python_with FOLDER PACKAGE...
python_with() {
  python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
    die "Python 3.11 or later is missing, or its venv module: install it (apt-get install python3-venv)"
  provide "$1" from_pypi "${@:2}"
}

# from_maven_archive DIR GROUP:ARTIFACT:VERSION unpacks a tar.gz.
from_maven_archive() {
  mvn --batch-mode --no-transfer-progress --strict-checksums \
    org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy -Dartifact="$2:tar.gz" -DoutputDirectory="$1"
  tar --extract --strip-components 1 --directory "$1" --file "$1"/*.tar.gz
  rm "$1"/*.tar.gz
}

check_prerequisites
case ${1:-} in
  jdk) jdk "$JDK_VERSION" ;;
  python) python_with python-clients "${PYTHON_PACKAGES[@]}" ;;
  trino-python) python_with trino-python "trino==$TRINO_PYTHON_VERSION" ;;
  trino-jdbc) provide "trino-jdbc-$NEW_TRINO_VERSION" from_maven "io.trino:trino-jdbc:$NEW_TRINO_VERSION" ;;
  redis) redis_prefix ;;
  spark)
    provide "spark-$SPARK_VERSION" from_maven \
      "+org.apache.spark:spark-sql_2.13:$SPARK_VERSION" "+org.apache.hadoop:hadoop-aws:$SPARK_HADOOP_VERSION"
    ;;
  duckdb) provide "duckdb-$DUCKDB_VERSION" from_conda "duckdb-cli=$DUCKDB_VERSION" ;;
  hudi-spark)
    provide "spark-$HUDI_SPARK_VERSION" from_maven \
      "+org.apache.spark:spark-"{core,sql,hive}"_2.12:$HUDI_SPARK_VERSION" com.fasterxml.jackson.core:jackson-core:2.15.2
    ;;
  hudi-python) provide python-hudi from_pypi "hudi==$HUDI_PYTHON_VERSION" ;;
  hudi-[0-9]*) provide "$1" from_maven "org.apache.hudi:hudi-spark${HUDI_SPARK_VERSION%.*}-bundle_2.12:${1#hudi-}" ;;
  trino) provide "trino-$TRINO_VERSION/opt/trino-server" from_conda --no-deps "trino-server=$TRINO_VERSION" ;;
  new-trino) provide "trino-$NEW_TRINO_VERSION" from_maven_archive "io.trino:trino-server:$NEW_TRINO_VERSION" ;;
  new-trino-jdk) jdk "$NEW_TRINO_JDK_VERSION" ;;
  presto) provide "presto-$PRESTO_VERSION/opt/presto-server" from_conda --no-deps "presto-server=$PRESTO_VERSION" ;;
  # The package of Java 8 has no lib/jvm.
  presto-jdk) provide "openjdk-$PRESTO_JDK_VERSION" from_conda "openjdk=$PRESTO_JDK_VERSION" ;;
  *) die "usage: $0 jdk|python|redis|spark|hudi-spark|hudi-python|hudi-VERSION|duckdb|trino|trino-python|trino-jdbc|new-trino|new-trino-jdk|presto|presto-jdk" ;;
esac
