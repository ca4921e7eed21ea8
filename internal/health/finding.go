package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Severity says how soon a finding needs attention.
type Severity string

const (
	// Critical means that clients are refused now, or that nothing can fail over.
	Critical Severity = "critical"
	// Warning is a fault that clients do not feel yet.
	Warning Severity = "warning"
	// Notice is a risk that someone chose, or work under way.
	Notice Severity = "notice"
)

// Finding is something that needs attention.
type Finding struct {
	Severity Severity `json:"severity"`
	// Code names the kind of finding, for programs.
	Code string `json:"code"`
	Text string `json:"text"`
	// Nodes has the addresses of the nodes concerned.
	Nodes []string `json:"nodes,omitempty"`
}

// SortFindings puts the worst first.
func SortFindings(findings []Finding) {
	order := []Severity{Critical, Warning, Notice}
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Compare(slices.Index(order, a.Severity), slices.Index(order, b.Severity))
	})
}

func (s *State) judge() {
	for _, shard := range s.Shards {
		s.judgeShard(shard)
	}
	if s.Clustered {
		s.judgeSlots()
		s.judgeVoters()
	}
	s.judgeNodes()
	s.judgeDurability()
	SortFindings(s.Findings)
	s.Healthy = len(s.Findings) == 0 || s.Findings[0].Severity == Notice
}

func (s *State) find(severity Severity, code string, nodes []*Node, format string, args ...any) {
	s.Findings = append(s.Findings, Finding{severity, code, fmt.Sprintf(format, args...), addressesOf(nodes)})
}

// findWhere makes one finding for all the nodes whose own figures match. The text's %s names them.
func (s *State) findWhere(severity Severity, code, text string, match func(*Node) bool) {
	if nodes := s.where(func(n *Node) bool { return n.Figures != nil && match(n) }); len(nodes) > 0 {
		s.find(severity, code, nodes, text, s.name(nodes))
	}
}

func (s *State) where(match func(*Node) bool) []*Node {
	return slices.DeleteFunc(slices.Collect(s.Nodes()), func(n *Node) bool { return !match(n) })
}

func (s *State) name(nodes []*Node) string {
	if len(nodes) > 1 && len(nodes) == len(slices.Collect(s.Nodes())) {
		return "every node"
	}
	return Enumerate(addressesOf(nodes))
}

func addressesOf(nodes []*Node) (addresses []string) {
	for _, node := range nodes {
		addresses = append(addresses, node.Addr)
	}
	return addresses
}

// Enumerate lists a few names as a sentence does, and counts the rest.
func Enumerate(names []string) string {
	const shown = 3
	switch last := len(names) - 1; {
	case last < 1:
		return strings.Join(names, "")
	case last > shown:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	default:
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
}

// SlotsText lists a few ranges of slots, and counts the rest.
func SlotsText(ranges [][2]int) string {
	names := make([]string, len(ranges))
	for i, r := range ranges {
		if names[i] = fmt.Sprintf("%d-%d", r[0], r[1]); r[0] == r[1] {
			names[i] = fmt.Sprint(r[0])
		}
	}
	return Enumerate(names)
}

func slotsPhrase(ranges [][2]int) string {
	if len(ranges) == 1 && ranges[0][0] == ranges[0][1] {
		return "slot " + SlotsText(ranges)
	}
	return "slots " + SlotsText(ranges)
}
