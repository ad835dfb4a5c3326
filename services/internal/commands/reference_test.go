package commands

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const referencePath = "../../../docs/reference.md"

var rewriteReference = flag.Bool("rewrite-reference", false, "write docs/reference.md from the commands")

func runnable(command *cobra.Command) (all []*cobra.Command) {
	if !command.HasSubCommands() {
		return []*cobra.Command{command}
	}
	for _, child := range command.Commands() {
		all = append(all, runnable(child)...)
	}
	return all
}

func settingRows(flags *pflag.FlagSet) (rows []string) {
	cell := strings.NewReplacer("|", `\|`, "<", "&lt;").Replace
	flags.VisitAll(func(f *pflag.Flag) {
		placeholder, usage := pflag.UnquoteUsage(f)
		if f.DefValue != "" && f.DefValue != "false" {
			usage += " (default: `" + f.DefValue + "`)"
		}
		rows = append(rows, fmt.Sprintf("| `%s` | %s |\n", cell(strings.TrimSpace("--"+f.Name+" "+placeholder)), cell(usage)))
	})
	return rows
}

// reference gives each setting once: under the first command that has it in that form.
func reference() string {
	var page strings.Builder
	root := (&app{}).root()
	described := settingRows(root.PersistentFlags())
	const head = "| setting | meaning |\n|---|---|\n"
	page.WriteString("# Reference\n\nThis page is generated from the program by `make reference`. Each flag is also a variable and a key in the\n" +
		"[configuration file](settings.md).\n\n## Every command\n\n" + head + strings.Join(described, ""))
	commands := runnable(root)
	slices.SortStableFunc(commands, func(a, b *cobra.Command) int { return strings.Count(b.Use, "DAEMON") - strings.Count(a.Use, "DAEMON") })
	for _, command := range commands {
		text := command.Long
		if text == "" {
			text = command.Short + "."
		}
		fmt.Fprintf(&page, "\n## %s\n\n```\n%s\n\n%s\n```\n", strings.TrimPrefix(command.Parent().CommandPath()+" "+command.Use, "thermocline "), text, command.Example)
		var fresh, above []string
		for _, row := range settingRows(command.LocalNonPersistentFlags()) {
			if slices.Contains(described, row) {
				above = append(above, "`"+strings.FieldsFunc(row, func(r rune) bool { return strings.ContainsRune("|` ", r) })[0]+"`")
			} else {
				fresh = append(fresh, row)
			}
		}
		if described = append(described, fresh...); len(fresh) > 0 {
			page.WriteString("\n" + head + strings.Join(fresh, ""))
		}
		if len(above) > 0 {
			page.WriteString("\nAs above: " + strings.Join(above, ", ") + ".\n")
		}
	}
	return page.String()
}

func TestTheReferenceIsCurrent(t *testing.T) {
	if *rewriteReference {
		require.NoError(t, os.WriteFile(referencePath, []byte(reference()), 0o644))
	}
	saved, err := os.ReadFile(referencePath)
	require.NoError(t, err)
	assert.Equal(t, reference(), string(saved), "run make reference")
}

func TestEachCommandHasAnExampleWithItsOwnFlags(t *testing.T) {
	for _, command := range runnable((&app{}).root()) {
		assert.Contains(t, command.Example, command.CommandPath())
		for word := range strings.FieldsSeq(command.Example) {
			if name, isFlag := strings.CutPrefix(word, "--"); isFlag && !strings.Contains(command.Example, " | ") {
				assert.NotNil(t, command.Flag(name), "%s has no %s", command.CommandPath(), word)
			}
		}
	}
}

// One file and one environment serve every command.
func TestASettingTakesTheSameKindOfValueInEveryCommand(t *testing.T) {
	kinds := map[string]string{}
	for _, command := range runnable((&app{}).root()) {
		command.Flags().VisitAll(func(f *pflag.Flag) {
			kind, _ := pflag.UnquoteUsage(f)
			kinds[f.Name] = cmp.Or(kinds[f.Name], kind)
			assert.Equal(t, kinds[f.Name], kind, "%s --%s", command.CommandPath(), f.Name)
		})
	}
}
