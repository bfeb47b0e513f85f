package fate

import (
	"regexp"
	"slices"
)

// Command is what the command line of the Pulumi CLI says. It is the weakest evidence, for where the engine gives
// none: a provider gets the same calls in a destroy as in an update that no longer uses it.
type Command struct {
	Verb Verb
	// Narrowed says that some resources may be left out.
	Narrowed bool
	// Replaces says that some resources are replaced on request, for which the engine calls no Diff.
	Replaces bool
}

// Verb is the CLI's subcommand.
type Verb int

// The verbs.
const (
	// Other is any other command, and one that could not be read.
	Other Verb = iota
	Up
	Destroy
)

// DestroysStack reports whether the command deletes all that the stack holds.
func (c Command) DestroysStack() bool { return c.Verb == Destroy && !c.Narrowed }

var (
	narrowingFlag     = regexp.MustCompile(`^(--target|--exclude|-[a-zA-Z]*[tx])`)
	narrowingVariable = regexp.MustCompile(`^PULUMI_OPTION_(TARGET|EXCLUDE)\w*=.`)
	replacingFlag     = regexp.MustCompile(`^--(target-)?replace(=|$)`)
	replacingVariable = regexp.MustCompile(`^PULUMI_OPTION_(TARGET_)?REPLACE=.`)
)

// ParseCommand gives Other when in doubt, as for an update of a stack that is named "destroy".
func ParseCommand(args, environment []string) Command {
	has := func(words ...string) bool {
		return slices.ContainsFunc(args, func(arg string) bool { return slices.Contains(words, arg) })
	}
	given := func(flag, variable *regexp.Regexp) bool {
		return slices.ContainsFunc(args, flag.MatchString) || slices.ContainsFunc(environment, variable.MatchString)
	}
	command := Command{Narrowed: given(narrowingFlag, narrowingVariable), Replaces: given(replacingFlag, replacingVariable)}
	switch destroys, updates := has("destroy", "down", "dn"), has("up", "update", "watch"); {
	case destroys && !updates:
		command.Verb = Destroy
	case updates && !destroys:
		command.Verb = Up
	}
	return command
}
