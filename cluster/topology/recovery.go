package topology

// keptRecoveries bounds the list, whose ids travel in every greeting on the bus.
const keptRecoveries = 16

// Recovery records that a cluster lost its voters, and went on under a new id.
type Recovery struct {
	Former ClusterID
	// Revision is the last of the former cluster that the new one inherited.
	Revision uint64
}

// Recovered returns the same topology as the start of a new cluster.
func (t *Topology) Recovered() *Topology {
	next := *t
	next.Cluster, next.Revision = NewID[ClusterID](), t.Revision+1
	next.Recoveries = keepLatest(t.Recoveries, Recovery{t.Cluster, t.Revision}, keptRecoveries)
	return &next
}

// Succeeds reports whether t's cluster has taken the place of old's, and if so
// whether it inherited all that old holds.
func (t *Topology) Succeeds(old *Topology) (succeeds, wholly bool) {
	for _, recovery := range t.Recoveries {
		if recovery.Former == old.Cluster {
			return true, old.Revision <= recovery.Revision
		}
	}
	return false, false
}

// Formers lists the ids that the cluster has had before.
func (t *Topology) Formers() (ids []ClusterID) {
	for _, recovery := range t.Recoveries {
		ids = append(ids, recovery.Former)
	}
	return ids
}
