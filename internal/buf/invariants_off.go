//go:build !invariants && !race

package buf

// Invariants is true under the race detector and the invariants build tag.
const Invariants = false
