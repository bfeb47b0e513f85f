package userdata

import (
	"cmp"
	"mime"
	"regexp"
	"slices"
	"strings"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

const scriptMediaType = "text/x-shellscript"

// readMediaTypes are nodeadm's, and those of cloud-init, which gets every other part.
// https://github.com/canonical/cloud-init/blob/20.2/doc/rtd/topics/format.rst
var readMediaTypes = []string{
	nodeConfigMediaType, scriptMediaType,
	"text/x-shellscript-per-boot", "text/x-shellscript-per-instance", "text/x-shellscript-per-once",
	"text/cloud-boothook", "text/cloud-config", "text/cloud-config-archive", "text/cloud-config-jsonp",
	"text/jinja2", "text/part-handler", "text/x-include-url", "text/x-include-once-url",
	"text/plain", "text/x-not-multipart", "multipart/mixed",
}

// CheckParts finds what a node could not read in nodeadmExtraOptions, and warns of what it would pass over. Unless
// allKnown, an empty field is one that is not known yet. No message quotes a value.
func CheckParts(parts []spec.UserDataPart, allKnown bool) (problems, warnings prop.Problems) {
	for i, part := range parts {
		if allKnown || part.ContentType != "" && part.Content != "" {
			partProblems, partWarnings := checkPart(prop.NodeadmExtraOptions.Index(i), part)
			problems, warnings = append(problems, partProblems...), append(warnings, partWarnings...)
		}
	}
	return problems, warnings
}

// nodeadm parses the type of every part, and reads the parts of its own type.
// https://github.com/awslabs/amazon-eks-ami/blob/09eea9e8a26a56d71cc993d396d49c0f45c9cffc/nodeadm/internal/configprovider/mime.go
func checkPart(path prop.Path, part spec.UserDataPart) (problems, warnings prop.Problems) {
	typePath, contentPath := path.Field(prop.ContentType), path.Field(prop.Content)
	mediaType, _, err := mime.ParseMediaType(part.ContentType)
	switch {
	case err != nil:
		problems.Add(typePath, "is no media type that nodeadm can parse. Write a parameter as in ; charset=us-ascii")
	case mediaType == nodeConfigMediaType:
		refused, warned := checkNodeConfig(part.Content)
		return firstFew(contentPath, refused), firstFew(contentPath, warned)
	case isNodeConfig(part.Content):
		problems.Add(typePath, "the content is a NodeConfig, which nodeadm reads only as %s. Set it to that",
			nodeConfigMediaType)
	case !slices.Contains(readMediaTypes, mediaType):
		name, _ := nearest(mediaType, readMediaTypes)
		warnings.Add(typePath, "neither nodeadm nor cloud-init publishes this type, so a node may ignore the part. "+
			"The nearest is %s", name)
	case strings.HasPrefix(mediaType, scriptMediaType) && !runnable.MatchString(part.Content):
		warnings.Add(contentPath.Notef("line 1"), "does not start with #!, so cloud-init may not run it. "+
			"Put #!/bin/bash first, with no blank line, indentation or byte order mark before it")
	}
	return problems, warnings
}

// runnable matches a script, nothing at all, or one of the first lines by which cloud-init tells its other formats.
var runnable = regexp.MustCompile(`^(#!|\s*(#cloud-|#include|#part-handler|## template:|$))`)

// isNodeConfig judges a text that is not YAML by its first key alone, since a script may hold a NodeConfig.
func isNodeConfig(content string) bool {
	text, _ := unpack(content)
	if value, wrong := parse(text); wrong == nil {
		object, _ := value.(table)
		_, kind := header(object, "kind")
		return kind == nodeConfigKind
	}
	return nodeConfigStart.MatchString(text)
}

var nodeConfigStart = regexp.MustCompile(`^\s*(---\s+)?(apiVersion: *"?node\.eks\.aws/|kind: *"?NodeConfig\b)`)

// firstFew keeps a part's findings within a screen, in the order of its lines.
func firstFew(path prop.Path, faults []fault) (found prop.Problems) {
	const shown = 8
	slices.SortStableFunc(faults, func(a, b fault) int { return cmp.Compare(a.line, b.line) })
	for _, f := range faults[:min(len(faults), shown)] {
		if f.line > 0 {
			found.Add(path.Notef("line %d", f.line), "%s", f.reason)
		} else {
			found.Add(path, "%s", f.reason)
		}
	}
	if len(faults) > shown {
		found.Add(path, "has %d more like these", len(faults)-shown)
	}
	return found
}
