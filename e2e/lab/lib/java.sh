# shellcheck shell=bash disable=SC2034 # The servers' files read JAVA.
# What the servers that run on a JVM share.

JDK=$CACHE/openjdk-$JDK_VERSION

# Only servers use this JDK. Maven keeps the machine's, whose trust store knows
# the machine's proxies.
fetch_jdk() { install_once "$JDK" from_conda "openjdk=$JDK_VERSION"; }

# The quick compiler alone: start-up and idle cost matter here, peak speed does not.
JAVA=(env "LD_PRELOAD=$STATE/bin/loopback.so" AWS_EC2_METADATA_DISABLED=true
  "$JDK/lib/jvm/bin/java" -XX:TieredStopAtLevel=1 -XX:+ExitOnOutOfMemoryError -Xms64m
  -Djava.net.preferIPv4Stack=true -Dfile.encoding=UTF-8 -Duser.timezone=UTC)

# hadoop_xml turns NAME=VALUE lines into a Hadoop configuration file, leaving out comments.
hadoop_xml() {
  echo '<configuration>'
  sed -E '/^(#|$)/d; s|^([^=]*)=(.*)|<property><name>\1</name><value>\2</value></property>|'
  echo '</configuration>'
}

# hadoop_logging prints the settings that send Hadoop's log to standard error.
hadoop_logging() {
  cat <<'EOF'
log4j.rootLogger=INFO,out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.target=System.err
log4j.appender.out.layout=org.apache.log4j.PatternLayout
log4j.appender.out.layout.ConversionPattern=%d %p %c{1}: %m%n
EOF
}
