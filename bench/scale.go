package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/health"
	"github.com/shoal/shoal/internal/launch"
	"github.com/shoal/shoal/internal/localcluster"
)

var (
	nodeCounts = flag.String("nodes", "50", "cluster sizes for the scale suite")
	firstPort  = flag.Int("first-port", 0, "first of the scale suite's ports in a row (default any free ones)")
	idleTime   = flag.Duration("idle", 5*time.Second, "how long the scale suite watches an idle cluster")
)

// scaleSuite forms clusters of many nodes with an encrypted bus, watches them
// idle, and kills a third of their primaries at once. It measures only Shoal.
func scaleSuite(products []product) error {
	i := slices.IndexFunc(products, func(p product) bool { return !p.isPeer })
	if i < 0 {
		return errors.New("it measures only shoal")
	}
	for _, word := range list(*nodeCounts) {
		count, err := strconv.Atoi(word)
		if err != nil || count < 6 {
			return fmt.Errorf("%q is not a number of nodes from 6 up", word)
		}
		if err := measureScale(products[i].binary, count); err != nil {
			return err
		}
	}
	return nil
}

// member is a node of a large cluster.
type member struct {
	*launch.Server
	client *redis.Client
	id     string
}

func (m member) info(field string) string {
	_, value, _ := strings.Cut(m.client.ClusterInfo(context.Background()).Val(), field+":")
	value, _, _ = strings.Cut(value, "\r\n")
	return value
}

func measureScale(binary string, count int) error {
	dir, err := os.MkdirTemp("", "shoal-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ports := make([]int, count)
	for i := range ports {
		if ports[i] = *firstPort + i; *firstPort == 0 {
			if ports[i], err = launch.FreePort(); err != nil {
				return err
			}
		}
	}
	began := time.Now()
	cluster, err := localcluster.Start(context.Background(), localcluster.Options{
		Binary: binary, Ports: ports, Replicas: 1, Dir: dir, Args: append([]string{"--cluster-secret", "scale"}, strings.Fields(*shoalArgs)...),
	})
	if err != nil {
		return err
	}
	formed, members := time.Since(began), make([]member, count)
	for i, node := range cluster.Nodes {
		defer node.Kill()
		members[i] = member{Server: node, client: health.Connect(node.Addr())}
		defer members[i].client.Close()
		members[i].id = members[i].client.ClusterMyID(context.Background()).Val()
	}
	spent, err := cpuTimes(members)
	if err != nil {
		return err
	}
	fmt.Printf("\n%d nodes, %d shards\n  all ready after %.1f s, and %.0f ms of CPU a node\n", count, count/2, formed.Seconds(), spent.median())

	time.Sleep(*idleTime) // Gossip is still spreading the news of the last to join.
	if err := reportIdle(members, "idle"); err != nil {
		return err
	}
	if err := reportDefinition(members); err != nil {
		return err
	}
	survivors, err := reportFailover(members)
	if err != nil {
		return err
	}
	time.Sleep(*idleTime)
	return reportIdle(survivors, "idle with those dead")
}

// cpuTimes are in milliseconds.
func cpuTimes(members []member) (times samples, err error) {
	for _, m := range members {
		spent, err := processTime(m.PID())
		if err != nil {
			return nil, fmt.Errorf("%s is gone: %w", m.Addr(), err)
		}
		times = append(times, spent.Seconds()*1000)
	}
	return times, nil
}

func busCounts(members []member, field string) (counts samples) {
	for _, m := range members {
		count, _ := strconv.ParseFloat(m.info(field), 64)
		counts = append(counts, count)
	}
	return counts
}

func reportIdle(members []member, title string) error {
	const messages, bytes = "cluster_stats_messages_sent", "cluster_stats_bytes_sent"
	began, messagesBefore, bytesBefore := time.Now(), busCounts(members, messages), busCounts(members, bytes)
	cpuBefore, err := cpuTimes(members)
	if err != nil {
		return err
	}
	time.Sleep(*idleTime)
	cpuAfter, err := cpuTimes(members)
	if err != nil {
		return err
	}
	watched := time.Since(began)
	messagesAfter, bytesAfter := busCounts(members, messages), busCounts(members, bytes)
	var resident, sockets samples
	for _, m := range members {
		size, _ := sumMappings(m.PID(), "Anonymous:")
		open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", m.PID()))
		resident, sockets = append(resident, float64(size)/(1<<20)), append(sockets, float64(len(open)))
	}
	leaderID := members[0].info("cluster_raft_leader")
	leader := max(0, slices.IndexFunc(members, func(m member) bool { return m.id == leaderID }))
	fmt.Printf("  %-32s %12s %12s\n", title, "median node", "Raft leader")
	row := func(name string, values samples) {
		fmt.Printf("    %-30s %12.1f %12.1f\n", name, values.median(), values[leader])
	}
	row("CPU, ms a second", rates(cpuBefore, cpuAfter, *idleTime))
	row("bus messages sent a second", rates(messagesBefore, messagesAfter, watched))
	row("bus bytes sent a second", rates(bytesBefore, bytesAfter, watched))
	row("private memory, MB", resident)
	row("open files and sockets", sockets)
	return nil
}

func rates(before, after samples, over time.Duration) (perSecond samples) {
	for i := range before {
		perSecond = append(perSecond, (after[i]-before[i])/over.Seconds())
	}
	return perSecond
}

func reportDefinition(members []member) error {
	var times samples
	for i := range *runCount {
		began := time.Now()
		if err := members[0].client.ACLSetUser(context.Background(), "user"+strconv.Itoa(i), "on").Err(); err != nil {
			return err
		}
		times = append(times, time.Since(began).Seconds()*1000)
	}
	fmt.Printf("  ACL SETUSER is in force everywhere after %.0f ms\n", times.median())
	return nil
}

// victim is a primary to kill, a key of its own and the replica that should take over.
type victim struct {
	primary, replica member
	key              string
}

// chooseVictims takes as many voters as leaves a majority, and the leader first if it is a primary.
func chooseVictims(members []member) (victims []victim, voterCount int, err error) {
	slots, err := members[0].client.ClusterSlots(context.Background()).Result() //nolint:staticcheck // It lists just the replicas in sync.
	voters, leader := members[0].info("cluster_raft_voters"), members[0].info("cluster_raft_leader")
	byID := func(id string) member {
		return members[slices.IndexFunc(members, func(m member) bool { return m.id == id })]
	}
	rank := func(s redis.ClusterSlot) int { return -strings.Count(voters+leader, s.Nodes[0].ID) }
	slices.SortStableFunc(slots, func(a, b redis.ClusterSlot) int { return rank(a) - rank(b) })
	for _, s := range slots {
		votes := min(1, -rank(s))
		if len(s.Nodes) < 2 {
			return nil, 0, fmt.Errorf("slot %d has no replica in sync", s.Start)
		}
		if len(victims) == len(slots)/3 || voterCount+votes > strings.Count(voters, ",")/2 {
			continue
		}
		key := 0
		for slot := -1; slot < s.Start || slot > s.End; slot = hashslot.Of([]byte(strconv.Itoa(key))) {
			key++
		}
		victims, voterCount = append(victims, victim{byID(s.Nodes[0].ID), byID(s.Nodes[1].ID), strconv.Itoa(key)}), voterCount+votes
	}
	return victims, voterCount, err
}

// reportFailover times each shard from the kill to its next acknowledged write.
func reportFailover(members []member) (survivors []member, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	victims, voterCount, err := chooseVictims(members)
	for _, v := range victims {
		err = errors.Join(err, v.primary.client.Incr(ctx, v.key).Err())
	}
	if err != nil {
		return nil, err
	}
	survivors, epochs := slices.Clone(members), busCounts(members, "cluster_my_shard_epoch")
	times, failures := make(samples, len(victims)), make([]error, len(victims))
	began := time.Now()
	for _, v := range victims {
		err = errors.Join(err, v.primary.Signal(os.Kill))
	}
	var writing sync.WaitGroup
	for i, v := range victims {
		survivors = slices.DeleteFunc(survivors, func(m member) bool { return m.id == v.primary.id })
		writing.Go(func() {
			count, err := v.replica.client.Incr(ctx, v.key).Result()
			for ; err != nil && ctx.Err() == nil; count, err = v.replica.client.Incr(ctx, v.key).Result() {
				time.Sleep(5 * time.Millisecond)
			}
			if times[i] = time.Since(began).Seconds() * 1000; err != nil || count < 2 {
				failures[i] = fmt.Errorf("%s counts %d after the takeover: %w", v.replica.Addr(), count, err)
			}
		})
	}
	writing.Wait()
	needless := -len(victims)
	for i, m := range members {
		if slices.ContainsFunc(survivors, func(s member) bool { return s.id == m.id }) && m.info("cluster_my_phase") == "serving" {
			needless += int(busCounts(members[i:i+1], "cluster_my_shard_epoch")[0] - epochs[i])
		}
	}
	fmt.Printf("  %d primaries killed at once, %d of them voters: writes resume after %.0f ms, at worst %.0f ms; %d needless takeovers\n",
		len(victims), voterCount, times.median(), slices.Max(times), needless)
	return survivors, errors.Join(err, errors.Join(failures...))
}
