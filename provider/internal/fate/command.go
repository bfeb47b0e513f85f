package fate

import (
	"regexp"
	"slices"
	"strings"
)

// Command is what the command line of the Pulumi CLI says. It is the weakest evidence, for where the engine gives
// none: a provider gets the same calls in a destroy as in an update that no longer uses it.
type Command struct {
	Verb Verb
	// OnlyReads says that the command changes nothing outside the stack's state.
	OnlyReads bool
	// Targeted says that some resources may be left out.
	Targeted bool
	// ContinuesOnError says that deletes may follow a failure.
	ContinuesOnError bool
	// ReplaceURNs has the URNs and globs of the resources that are replaced on request. The engine calls no Diff
	// for them.
	ReplaceURNs []string
}

// Replaces reports whether the resource is replaced on request. As in the CLI, * stops at a colon and ** does not.
func (c Command) Replaces(urn string) bool {
	wildcards := strings.NewReplacer(`\*\*`, `.*`, `\*`, `[^:]*`)
	return slices.ContainsFunc(c.ReplaceURNs, func(glob string) bool {
		matches, _ := regexp.MatchString("^"+wildcards.Replace(regexp.QuoteMeta(glob))+"$", urn) // It is quoted.
		return matches
	})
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

// DestroysStack reports whether the command deletes all of the stack's resources.
func (c Command) DestroysStack() bool { return c.Verb == Destroy && !c.Targeted }

var (
	targetFlag     = regexp.MustCompile(`^(--target|--exclude|-[a-zA-Z]*[tx])`)
	targetEnvVar   = regexp.MustCompile(`^PULUMI_OPTION_(TARGET|EXCLUDE)\w*=.`)
	continueFlag   = regexp.MustCompile(`^--continue-on-error`)
	continueEnvVar = regexp.MustCompile(`^PULUMI_(OPTION_)?CONTINUE_ON_ERROR=.`)
)

// ParseCommand gives Other when in doubt, as for an update of a stack that is named "destroy".
func ParseCommand(args, environment []string) Command {
	has := func(words ...string) bool {
		return slices.ContainsFunc(args, func(arg string) bool { return slices.Contains(words, arg) })
	}
	given := func(flag, variable *regexp.Regexp) bool {
		return slices.ContainsFunc(args, flag.MatchString) || slices.ContainsFunc(environment, variable.MatchString)
	}
	command := Command{
		Targeted:         given(targetFlag, targetEnvVar),
		ContinuesOnError: given(continueFlag, continueEnvVar),
		ReplaceURNs:      replaceGlobs(slices.Concat(args, environment)),
	}
	destroys := has("destroy", "down", "dn")
	updates := has("up", "update", "watch")
	switch {
	case destroys && !updates:
		command.Verb = Destroy
	case updates && !destroys:
		command.Verb = Up
	case !updates:
		command.OnlyReads = has("preview", "pre", "refresh")
	}
	return command
}

// replaceGlobs finds the values of --replace and --target-replace among arguments and environment variables.
func replaceGlobs(words []string) (globs []string) {
	for i, word := range words {
		name, value, joined := strings.Cut(word, "=")
		switch {
		case name == "PULUMI_OPTION_REPLACE" || name == "PULUMI_OPTION_TARGET_REPLACE":
			globs = append(globs, strings.Split(value, ",")...)
		case name != "--replace" && name != "--target-replace":
			continue
		case joined:
			globs = append(globs, value)
		case i+1 < len(words):
			globs = append(globs, words[i+1])
		}
	}
	return globs
}
