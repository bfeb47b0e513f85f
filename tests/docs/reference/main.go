// Command reference writes docs/reference.md from the provider's schema.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "reference:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 2 {
		return errors.New("usage: reference SCHEMA OUTPUT")
	}
	text, err := os.ReadFile(args[0])
	if err != nil {
		return err
	}
	var pkg schema
	if err := json.Unmarshal(text, &pkg); err != nil {
		return fmt.Errorf("reading %s: %w", args[0], err)
	}
	if len(pkg.Resources) == 0 {
		return fmt.Errorf("%s has no resources, so it is not the provider's schema", args[0])
	}
	return os.WriteFile(args[1], []byte(render(pkg)), 0o644)
}
