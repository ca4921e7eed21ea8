package trace

import "slices"

// IsSteady reports whether popularity never changes in a trace.
func IsSteady(name string) bool {
	return slices.Contains([]string{"zipf", "zipf-scans", "long-scans"}, name)
}

// IdealMisses returns the percentage of requests, after the first quarter, that miss
// in a cache which counts every request for every key for ever, and has the keys with
// the highest counts. Where popularity never changes, no policy that knows only the
// past can expect fewer.
func IdealMisses(requests []int, capacity int) float64 {
	counts, cached := map[int]int{}, map[int]bool{}
	// byCount has stacks of cached keys. One whose count has since risen is stale.
	byCount, least, misses := map[int][]int{}, 1, 0
	for i, key := range requests {
		counts[key]++
		if !cached[key] && i >= len(requests)/4 {
			misses++
		}
		// Among keys of one count the latest goes, so that a scan displaces only itself.
		for cached[key] = true; len(cached) > capacity; {
			stack := byCount[least]
			if counts[key] <= least {
				delete(cached, key)
			} else if len(stack) == 0 {
				least++
			} else if byCount[least] = stack[:len(stack)-1]; counts[stack[len(stack)-1]] == least {
				delete(cached, stack[len(stack)-1])
			}
		}
		if cached[key] {
			byCount[counts[key]] = append(byCount[counts[key]], key)
		}
	}
	return 100 * float64(misses) / float64(len(requests)-len(requests)/4)
}
