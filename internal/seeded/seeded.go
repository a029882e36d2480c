// Package seeded runs property tests from a fixed seed, so that a test run can
// be repeated. The flags -rapid.seed and -rapid.checks explore further.
package seeded

import (
	"flag"
	"testing"

	"pgregory.net/rapid"
)

func init() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}

// Check is rapid.Check with the project's seed.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	rapid.Check(t, property)
}
