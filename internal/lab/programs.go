package lab

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Install returns the folder of a program that install.sh knows, and downloads it the first time.
func Install(t testing.TB, name string) string {
	t.Helper()
	var complaints bytes.Buffer
	script := exec.Command(inModule(t, "e2e", "lab", "install.sh"), name)
	script.Stderr = &complaints
	folder, err := script.Output()
	if err != nil {
		t.Fatalf("install %s: %v\n%s", name, err, &complaints)
	}
	return strings.TrimSpace(string(folder))
}

// Command prepares a program that inherits no credentials, settings or proxies, and has a new folder as its home.
func Command(t testing.TB, program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Dir = t.TempDir()
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + command.Dir, "LC_ALL=C.UTF-8", "AWS_EC2_METADATA_DISABLED=true"}
	return command
}

// Java is Command for a JVM, which it keeps on loopback. The JDK is one that Install knows.
func Java(t testing.TB, jdk string, args ...string) *exec.Cmd {
	t.Helper()
	command := Command(t, filepath.Join(Install(t, jdk), "bin", "java"),
		"-XX:+ExitOnOutOfMemoryError", "-Djava.net.preferIPv4Stack=true", "-Dfile.encoding=UTF-8", "-Duser.timezone=UTC")
	command.Args = append(append(command.Args, "-Duser.home="+command.Dir, "-Djava.io.tmpdir="+command.Dir), args...)
	command.Env = append(command.Env, "LD_PRELOAD="+inModule(t, ".lab", "bin", "loopback.so"))
	return command
}

// Spark returns a JVM that can run it, with the jars of the named programs.
func Spark(t testing.TB, programs []string, args ...string) *exec.Cmd {
	t.Helper()
	var jars []string
	for _, program := range programs {
		jars = append(jars, filepath.Join(Install(t, program), "*"))
	}
	command := Java(t, "jdk", "-Xmx2g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", strings.Join(jars, ":"))
	for name := range strings.FieldsSeq("java.lang java.lang.invoke java.io java.net java.nio java.util java.util.concurrent java.util.concurrent.atomic sun.nio.ch sun.util.calendar") {
		command.Args = append(command.Args, "--add-opens=java.base/"+name+"=ALL-UNNAMED")
	}
	command.Args, command.Env = append(command.Args, args...), append(command.Env, "SPARK_LOCAL_IP=127.0.0.1")
	return command
}

func inModule(t testing.TB, names ...string) string {
	t.Helper()
	root, err := moduleRoot()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(root, filepath.Join(names...))
}

// Up installs and starts, side by side, those of the named servers that are down. They stay up
// for later tests, until make lab-down.
func Up(t testing.TB, servers ...string) {
	t.Helper()
	output, err := exec.Command(inModule(t, "e2e", "lab", "lab.sh"), append([]string{"up"}, servers...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("start %s: %v\n%s", strings.Join(servers, ", "), err, output)
	}
}

// Answers tells whether the named servers of the lab are up.
func Answers(t testing.TB, servers ...string) bool {
	return exec.Command(inModule(t, "e2e", "lab", "lab.sh"), append([]string{"status"}, servers...)...).Run() == nil
}

// UnusedAddress returns a host:port on loopback, for a program that cannot pick its own.
func UnusedAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	return listener.Addr().String()
}
