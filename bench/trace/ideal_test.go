package trace

import "testing"

func TestIdealKeepsTheMostUsed(t *testing.T) {
	// 3 takes the place of 2 at its second request, and the scan from 4 to 6 takes none.
	requests := []int{1, 1, 2, 3, 3, 4, 5, 6, 1, 3, 2, 1}
	if got, want := IdealMisses(requests, 2), 100*6.0/9; got != want {
		t.Errorf("%v%% missed, want %v%%", got, want)
	}
}
