package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Places in /proc/PID/stat, counted from the field after the name.
const (
	statParent      = 1
	statChildUser   = 13
	statChildSystem = 14
	statTick        = 10 * time.Millisecond
)

// cpuTime returns the user and system time of a process's threads and children.
// Only children that have ended are counted in ticks; the rest is exact.
func cpuTime(pid int) (time.Duration, error) {
	var total time.Duration
	forked := children(pid)
	stat, err := readStat(pid)
	if err != nil {
		return 0, fmt.Errorf("the server is gone: %w", err)
	}
	for _, process := range append(forked, pid) {
		spent, _ := processTime(process) // Zero once it has ended.
		total += spent
	}
	return total + time.Duration(stat[statChildUser]+stat[statChildSystem])*statTick, nil
}

// processTime is cpuTime without children.
func processTime(pid int) (time.Duration, error) {
	var now unix.Timespec
	// This is the clock id that clock_getcpuclockid(3) returns.
	err := unix.ClockGettime(int32(^pid<<3|2), &now)
	return time.Duration(now.Nano()), err
}

// residentBytes counts a process's pages, and those that its children do not share with it.
func residentBytes(pid int) (int64, error) {
	total, err := sumMappings(pid, "Rss:")
	for _, child := range children(pid) {
		private, _ := sumMappings(child, "Private_Clean:", "Private_Dirty:") // Zero once it has ended.
		total += private
	}
	return total, err
}

func sumMappings(pid int, labels ...string) (int64, error) {
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	var total int64
	for line := range strings.Lines(string(content)) {
		var label string
		var kibibytes int64
		if _, err := fmt.Sscan(line, &label, &kibibytes); err == nil && slices.Contains(labels, label) {
			total += kibibytes << 10
		}
	}
	return total, err
}

func children(pid int) []int {
	var found []int
	paths, _ := filepath.Glob("/proc/[0-9]*") // The pattern is well formed.
	for _, path := range paths {
		process, _ := strconv.Atoi(filepath.Base(path))
		if stat, err := readStat(process); err == nil && stat[statParent] == pid {
			found = append(found, process)
		}
	}
	return found
}

// readStat returns the fields that follow the name, with zero for any that is no number.
func readStat(pid int) (stat [statChildSystem + 1]int, err error) {
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := bytes.Fields(content[bytes.LastIndexByte(content, ')')+1:])
	for i := range min(len(stat), len(fields)) {
		stat[i], _ = strconv.Atoi(string(fields[i]))
	}
	return stat, err
}
