package main

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/shoal/shoal/internal/launch"
)

// product is a server binary.
type product struct {
	name   string
	binary string
	isPeer bool
}

// contender is a product with its settings: one column of a table.
type contender struct {
	product
	args       []string
	replicated bool // A cluster primary that owns every slot, with one replica.
	waits      bool // Each write is followed by WAIT 1.
}

const noPersistence = "--appendonly no"

// findProducts skips a peer that is missing, so that Shoal can be timed alone.
func findProducts() ([]product, error) {
	var products []product
	for _, name := range list(*serverNames) {
		path, known := map[string]string{"shoal": *shoalPath, "redis": *redisPath, "valkey": *valkeyPath}[name]
		if !known {
			return nil, fmt.Errorf("unknown server %q", name)
		}
		if name == "shoal" {
			var err error
			if path == "" {
				if path, err = launch.OptimizedShoal(); err != nil {
					return nil, err
				}
			}
			products = append(products, product{name, path, false})
			continue
		}
		version, err := exec.Command(path, "--version").Output()
		if err != nil {
			fmt.Printf("Leaving out %s (name it with -%s): %v\n", name, name, err)
			continue
		}
		_, number, _ := strings.Cut(string(version), "v=")
		number, _, _ = strings.Cut(number, " ")
		products = append(products, product{name + " " + cmp.Or(number, "?"), path, true})
	}
	if len(products) == 0 {
		return nil, errors.New("no server to measure")
	}
	return products, nil
}

// configure gives Shoal and the peers their flags.
func configure(products []product, forShoal, forPeers string) []contender {
	var contenders []contender
	for _, p := range products {
		args := strings.Fields(forShoal + " " + *shoalArgs)
		if p.isPeer {
			// A peer's replica should attach at once, and never be dropped for lagging.
			args = strings.Fields(forPeers + " --repl-diskless-sync-delay 0 --client-output-buffer-limit replica 0 0 0")
		}
		contenders = append(contenders, contender{product: p, args: slices.Concat([]string{"--save", ""}, args)})
	}
	return contenders
}

func withReplicas(contenders []contender) []contender {
	for i := range contenders {
		contenders[i].replicated = true
	}
	return contenders
}
