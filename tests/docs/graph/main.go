// Command graph reads `pulumi stack export`, and draws a Cluster's children into the Mermaid block of a page.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
)

var mermaidBlock = regexp.MustCompile("(?s)```mermaid\n.*?```\n")

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "graph:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 {
		return errors.New("usage: pulumi stack export | graph PAGE")
	}
	var exported struct {
		Deployment struct{ Resources []resource }
	}
	if err := json.NewDecoder(os.Stdin).Decode(&exported); err != nil {
		return fmt.Errorf("reading the stack: %w", err)
	}
	children := childrenOf(exported.Deployment.Resources)
	if len(children) == 0 {
		return errors.New("the stack has no Cluster")
	}
	page, err := os.ReadFile(args[0])
	if err != nil {
		return err
	}
	if !mermaidBlock.Match(page) {
		return fmt.Errorf("%s has no Mermaid block", args[0])
	}
	return os.WriteFile(args[0], mermaidBlock.ReplaceAllLiteral(page, []byte(children.mermaid())), 0o644)
}
