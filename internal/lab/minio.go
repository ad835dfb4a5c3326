package lab

import (
	"os/exec"
	"testing"
)

// MinIO is Command for the program that the lab has installed, with its calls to its makers off.
func MinIO(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	find := exec.Command("bash", "-c", `source "$SOURCE/lib/settings.sh" && printf %s "$CACHE/minio-$MINIO_VERSION/bin/minio"`)
	find.Env = append(find.Environ(), "SOURCE="+inModule(t, "e2e", "lab"))
	program, err := find.Output()
	if err != nil {
		t.Fatalf("find the lab's MinIO: %v", err)
	}
	command := Command(t, string(program), args...)
	command.Env = append(command.Env, "MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off")
	return command
}
