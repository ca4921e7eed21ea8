package timeseries

import (
	"slices"
	"strings"

	"github.com/shoal/shoal/engine"
)

// maxFilters bounds the filters of a search, and its SELECTED_LABELS.
const maxFilters = 1024

// filter is label=values or label!=values. No values stands for not having the label.
type filter struct {
	name    string
	values  []string // sorted
	negated bool
}

func errFilter(text string, at int) error {
	return engine.Errorf("ERR TSDB: failed parsing labels: at offset %d of '%s'", at, engine.Quotable([]byte(text)))
}

func parseFilter(text string) (f filter, err error) {
	name, value, found := strings.Cut(text, "=")
	if f.name, f.negated = strings.CutSuffix(name, "!"); !found || f.name == "" {
		return f, errFilter(text, len(f.name))
	}
	list, isList := strings.CutPrefix(value, "(")
	if !isList {
		if value != "" {
			f.values = []string{value}
		}
		return f, nil
	}
	if list, found = strings.CutSuffix(list, ")"); !found {
		return f, errFilter(text, len(text))
	}
	at := len(name) + len("=(")
	for item := range strings.SplitSeq(list, ",") {
		if item == "" && list != "" {
			return f, errFilter(text, at)
		}
		f.values, at = append(f.values, item), at+len(item)+1
	}
	slices.Sort(f.values)
	f.values = slices.Compact(f.values)
	return f, nil
}

func (f *filter) passes(s *series) bool {
	value, has := labelValue(s.labels, f.name)
	if f.values == nil {
		return has == f.negated
	}
	_, listed := slices.BinarySearch(f.values, value)
	return (has && listed) != f.negated
}

// narrows reports whether the index can list the series that pass.
func (f filter) narrows() bool { return f.values != nil && !f.negated }

// matching returns the lane's series that pass every filter, starting from the filter that lists fewest.
func (x *index) matching(filters []filter) (found []*series) {
	var best *filter
	fewest := 0
	for i := range filters {
		f, listed := &filters[i], 0
		for _, value := range f.values {
			listed += len(x.series[entry{label: label{f.name, value}}])
		}
		if f.narrows() && (best == nil || listed < fewest) {
			best, fewest = f, listed
		}
	}
	for _, value := range best.values {
		for s := range x.series[entry{label: label{best.name, value}}] {
			if !slices.ContainsFunc(filters, func(f filter) bool { return !f.passes(s) }) {
				found = append(found, s)
			}
		}
	}
	return found
}
