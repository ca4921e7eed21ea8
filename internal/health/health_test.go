package health

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

const listing = `a 10.0.0.1:7001@17001 master - 0 0 1 connected 0-8191
b 10.0.0.2:7001@17001 master - 0 0 2 connected 8192-16383
c 10.0.0.3:7001@17001 slave a 0 0 1 connected
d 10.0.0.4:7001@17001 slave b 0 0 2 connected
`

const a, b, c, d = 0, 1, 2, 3

// sound is two shards with a replica each. A later line of a report overrides an earlier one.
func sound() (reports []Report) {
	for i, id := range []string{"a", "b", "c", "d"} {
		address := fmt.Sprintf("10.0.0.%d:7001", i+1)
		reports = append(reports, Report{
			ID: id, Addr: address, Settings: map[string]string{"cluster-replicas": "1", "appendfsync": "auto"},
			Info:         "shoal_version:1.0\r\naof_enabled:1\r\nused_memory:1050\r\nmem_not_counted_for_evict:50\r\nmaxmemory_policy:noeviction\r\nmaster_repl_offset:900\r\n",
			ClusterNodes: strings.Replace(listing, address+"@17001 ", address+"@17001 myself,", 1),
			ClusterInfo: fmt.Sprintf("cluster_state:ok\r\ncluster_my_phase:%s\r\ncluster_my_shard_in_sync:%s\r\ncluster_raft_leader:b\r\ncluster_raft_voters:a,b,c\r\n",
				[]string{"serving", "following"}[i/2], []string{"a,c", "b,d"}[i%2]),
		})
	}
	return reports
}

type change func([]Report)

func says(node int, lines string) change {
	return func(r []Report) { r[node].ClusterInfo += strings.ReplaceAll(lines, " ", "\r\n") + "\r\n" }
}

func sets(node int, name, value string) change {
	return func(r []Report) { r[node].Settings[name] = value }
}

func dies(node int) change {
	return func(r []Report) { r[node] = Report{ID: r[node].ID, Failure: "connection refused"} }
}

func lists(old, replacement string) change {
	return func(r []Report) {
		for i := range r {
			r[i].ClusterNodes = strings.Replace(r[i].ClusterNodes, old, replacement, 1)
		}
	}
}

func TestFindings(t *testing.T) {
	for _, test := range []struct {
		changes    []change
		codes, has string
	}{
		{nil, "", ""},
		{[]change{dies(d)}, "warning node-down, warning one-copy", "slots 8192-16383: 10.0.0.2:7001 has no replica in sync"},
		{[]change{dies(b)}, "critical primary-down", "A replica can take over"},
		{[]change{dies(b), says(d, "cluster_my_phase:stuck cluster_my_shard_in_sync:b")}, "critical stuck", "TAKEOVER on 10.0.0.4:7001"},
		{[]change{dies(b), dies(c)}, "critical primary-down, critical no-quorum, warning node-down, warning one-copy", "only 1 of 3 voters"},
		{[]change{says(a, "cluster_my_shard_in_sync:a")}, "warning out-of-sync, warning one-copy", "10.0.0.3:7001 is not in sync"},
		{[]change{says(a, "master_repl_offset:33554432 slave0:ip=10.0.0.3,port=7001,offset=0")}, "warning lagging", "32 MiB behind"},
		{[]change{says(a, "cluster_my_phase:isolated cluster_state:fail")}, "critical isolated, critical cluster-down", "stepped down"},
		{[]change{says(a, "maxmemory:1000")}, "critical memory-full", "OOM"},
		{[]change{says(a, "maxmemory:1050")}, "warning memory-nearly-full", "over 90% of"},
		{[]change{says(a, "maxmemory:1000 maxmemory_policy:volatile-lru db0:keys=9,expires=0")}, "critical memory-full", ""},
		{[]change{says(a, "maxmemory:1000 maxmemory_policy:volatile-lru db0:keys=9,expires=1 evicted_keys:1")}, "notice evicting", ""},
		{[]change{says(c, "maxmemory:1000")}, "", ""},
		{[]change{says(b, "aof_last_write_status:err")}, "critical log-failing", "MISCONF"},
		{[]change{says(a, "min_slaves_good_slaves:1"), sets(a, "min-replicas-to-write", "2")}, "critical too-few-replicas", ""},
		{[]change{says(a, "aof_enabled:0"), says(d, "aof_enabled:0")}, "notice no-log", "10.0.0.1:7001 and 10.0.0.4:7001: with appendonly no"},
		{[]change{sets(a, "appendfsync", "everysec"), sets(b, "replica-ack", "no")}, "notice lazy-sync, notice async-replicas", ""},
		{[]change{sets(a, "cluster-zone", "z"), sets(c, "cluster-zone", "z")}, "notice one-machine", ""},
		{[]change{sets(a, "cluster-replicas", "2")}, "warning few-replicas", "1 of the 2"},
		{[]change{lists("0-8191", "0-9 20-8191")}, "critical unowned-slots", "slots 10-19"},
		{[]change{lists("0-8191", "0-8191 [7->-b]")}, "notice open-slots", "slot 7"},
		{[]change{func(r []Report) {
			r[a].Migrations = []Migration{{Slots: [][2]int{{0, 99}}, From: "a", To: "b"}}
			r[b].Migrations = r[a].Migrations
		}}, "notice migration", "10.0.0.2:7001 is taking slots 0-99 from 10.0.0.1:7001"},
		{[]change{func(r []Report) { r[d] = Report{ID: "d", Failure: "NOAUTH", Refused: true} }}, "warning node-refuses", "NOAUTH"},
	} {
		reports := sound()
		for _, change := range test.changes {
			change(reports)
		}
		state := Assess(reports)
		if codes := codesOf(state); codes != test.codes || !strings.Contains(fmt.Sprint(state.Findings), test.has) ||
			state.Healthy != (codes == "" || strings.HasPrefix(codes, "notice")) {
			t.Errorf("want %s with %q, got %v", test.codes, test.has, state.Findings)
		}
	}
}

func codesOf(state State) string {
	var codes []string
	for _, finding := range state.Findings {
		codes = append(codes, string(finding.Severity)+" "+finding.Code)
	}
	return strings.Join(codes, ", ")
}

func TestTheLatestPictureWins(t *testing.T) {
	reports := sound()
	reports[c].ClusterNodes = strings.NewReplacer("master - 0 0 1 connected 0-8191", "slave c 0 0 3 connected", "slave a 0 0 1 connected", "master - 0 0 3 connected 0-8191").Replace(reports[c].ClusterNodes)
	says(c, "cluster_current_epoch:3 cluster_my_phase:serving")(reports)
	if state := Assess(reports); state.Shards[0].Primary().ID != "c" || state.Shards[0].Replicas()[0].ID != "a" {
		t.Errorf("got %+v", state.Shards[0].Primary())
	}
}

func TestNodesWithoutAReportAreJudgedByHearsay(t *testing.T) {
	reports := sound()[:1]
	lists("slave b 0 0 2 connected", "slave b 0 0 2 disconnected")(reports)
	if codes := codesOf(Assess(reports)); codes != "warning node-down, warning one-copy" {
		t.Error(codes)
	}
}

func TestStandalone(t *testing.T) {
	const redis = "redis_version:8.8.0\r\naof_enabled:1\r\n"
	primary := Assess([]Report{{Addr: "h:1", Info: redis + "role:master\r\nmaster_repl_offset:90\r\nslave0:ip=::1,port=2,state=online,offset=50\r\n"}})
	if replica := primary.Shards[0].Replicas()[0]; replica.Addr != "[::1]:2" || replica.LagBytes != 40 || codesOf(primary) != "notice async-replicas" {
		t.Errorf("got %+v, %v", replica, primary.Findings)
	}
	cutOff := Assess([]Report{{Addr: "h:2", Info: redis + "role:slave\r\nmaster_host:h\r\nmaster_port:1\r\nmaster_link_status:down\r\n"}})
	if cutOff.Healthy || !slices.Equal(cutOff.Findings[0].Nodes, []string{"h:1"}) {
		t.Errorf("got %v", cutOff.Findings)
	}
}

func FuzzAssess(f *testing.F) {
	f.Add(sound()[0].Info+sound()[0].ClusterInfo, sound()[0].ClusterNodes)
	f.Add("role:slave\nslave0:ip=", "a :0@0 myself,slave a 0 0 1 connected [1-<-b]\n")
	f.Fuzz(func(t *testing.T, info, nodes string) {
		state := Assess(append([]Report{{Info: info, ClusterNodes: nodes}}, sound()[1:]...))
		if _, err := json.Marshal(state); err != nil || !state.Healthy && len(state.Findings) == 0 {
			t.Errorf("%v, %+v", err, state)
		}
	})
}

func TestClusterThatIsAllDownIsNotTakenForRedis(t *testing.T) {
	const nodes = "a a:1@2 myself,master - 0 0 1 connected 0-16383\nb b:1@2 slave a 0 0 1 connected\n"
	state := Assess([]Report{{ID: "a", Failure: "no answer", ClusterNodes: nodes}, {ID: "b", Failure: "no answer"}})
	if len(state.Findings) != 2 || state.Findings[0].Code != "primary-down" || state.Findings[1].Code != "node-down" {
		t.Errorf("the findings are %v", state.Findings)
	}
}
