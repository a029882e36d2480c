// Package doctor says what is wrong with a node and how to cure it: from the node's
// own diagnostics while it runs, and from its home while it does not. It imports
// client, node/home and the errors of p2p, and changes nothing.
package doctor

import (
	"cmp"
	"fmt"
	"slices"
)

// Severity says how soon a finding needs someone.
type Severity string

// The severities, which sort from the gravest.
const (
	Fault   Severity = "fault"   // something does not work now
	Warning Severity = "warning" // it works, but badly or not for long
)

// Check names a kind of finding, for scripts.
type Check string

// The checks.
const (
	Down        Check = "down"
	Home        Check = "home"
	Port        Check = "port"
	Access      Check = "access"
	Quorum      Check = "quorum"
	Stalled     Check = "stalled"
	Genesis     Check = "genesis"
	Unreachable Check = "unreachable"
	NotVoting   Check = "not-voting"
	Behind      Check = "behind"
	Clock       Check = "clock"
	DiskSpace   Check = "disk-space"
	DiskSpeed   Check = "disk-speed"
)

// Finding is one thing that is wrong.
type Finding struct {
	Severity Severity `json:"severity"`
	Check    Check    `json:"check"`
	Cause    string   `json:"cause"`
	Cure     string   `json:"cure"`
}

// Findings are listed faults first.
type Findings []Finding

// Faults counts the findings that are not only warnings.
func (f Findings) Faults() (count int) {
	for _, finding := range f {
		if finding.Severity == Fault {
			count++
		}
	}
	return count
}

func (f *Findings) add(severity Severity, check Check, cure, cause string, args ...any) {
	*f = append(*f, Finding{severity, check, fmt.Sprintf(cause, args...), cure})
	slices.SortStableFunc(*f, func(a, b Finding) int { return cmp.Compare(a.Severity, b.Severity) })
}

func faultIf(grave bool) Severity {
	if grave {
		return Fault
	}
	return Warning
}
