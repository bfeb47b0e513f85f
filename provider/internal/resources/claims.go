package resources

import "sync"

// newClaims holds what this run has claimed. AWS may not show the tag yet when the earlier holder is deleted.
var newClaims sync.Map

// superseded reports whether another entry of state holds a thing, by this run's own word or else by its tag.
func superseded(claim string, thing any, tagged string) bool {
	if newest, known := newClaims.Load(thing); known {
		return newest != claim
	}
	return tagged != "" && tagged != claim
}
