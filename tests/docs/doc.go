// Package docs tests the README and the pages under docs/: their code compiles, their links resolve, and the inputs in
// the migration tables exist.
package docs
