package cluster

import "testing"

func TestSlotIsTakenBackByANodeThatHasNotHeardItLeave(t *testing.T) {
	t.Parallel()
	nodes := form(t, seeded(t, 3, 0))
	take := func(n *testNode) { expect(t, n.SetSlot([]string{"0", "node", n.ID()}), "OK") }
	for round := range 12 {
		home, away := nodes[round%3], nodes[(round+1)%3]
		home.catchUp()
		take(home)
		away.catchUp()
		take(away)
		take(home)
		away.catchUp()
		if owner, _ := away.seen.Load().Owner(0); owner.Primary != home.id {
			t.Fatalf("in round %d the slot stayed away", round)
		}
	}
}
