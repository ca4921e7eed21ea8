package test

import "testing"

func TestNoSettingLocksTheOperatorOutOfACluster(t *testing.T) {
	f := startFleet(t, 1, 0)
	f.run(false, "nobody could connect", "config", "set", f.Nodes[0].Addr(), "maxclients", "1")
	f.run(true, `maxclients "100"`, "config", "set", f.Nodes[0].Addr(), "maxclients", "100")
}

func TestLocalClusterRefusesSettingsThatItWouldOverride(t *testing.T) {
	f := startFleet(t, 1, 0)
	for _, name := range []string{"--http-port", "--PORT", "--dir"} {
		f.run(false, "before --", "cluster", "--dir", t.TempDir(), "--", name, "1")
	}
}
