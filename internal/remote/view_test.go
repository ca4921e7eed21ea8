package remote

import "testing"

const listing = `aa 127.0.0.1:7001@17001,host master - 0 0 4 connected 0-5 9 [7->-bb]
bb 127.0.0.1:7002@17002 myself,slave aa 0 0 4 connected
cc :0@0 master,noaddr - 0 0 2 disconnected 10-16383
`

func TestView(t *testing.T) {
	view, err := ParseView(listing)
	if err != nil {
		t.Fatal(err)
	}
	for slot, want := range map[int]string{0: "aa", 5: "aa", 6: "", 7: "", 9: "aa", 10: "cc"} {
		if got := view.Owner(slot).ID; got != want || view.Holds(slot) != (want == "aa") {
			t.Errorf("slot %d: owner %q, held %v", slot, got, view.Holds(slot))
		}
	}
	if owner := view.Owner(0); owner.Addr != "127.0.0.1:7001" || owner.Epoch != 4 || owner.Failed || !view.Owner(10).Failed {
		t.Errorf("got %+v", view)
	}
}

func FuzzView(f *testing.F) {
	f.Add(listing)
	f.Fuzz(func(t *testing.T, text string) {
		if view, err := ParseView(text); err == nil && view.Holds(0) && !view.Owner(0).Owns(0) {
			t.Errorf("slot 0 is held but has no owner: %+v", view)
		}
	})
}
