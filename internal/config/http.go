package config

import "strings"

var httpTable = []*param{
	declare("http-port", "0", immutable, port(func(c *Config) *int { return &c.HTTPPort }),
		"Port for the [dashboard, metrics and probes](monitoring.md); 0 means none. It speaks HTTPS while `tls-port` is set."),
	declare("http-hosts", "", mutable, checked("names", checkHosts, func(c *Config) *string { return &c.HTTPHosts }),
		"More names by which that port may be reached, in one word or quoted string, with commas or spaces between."),
}

// HTTPNames lists the names in http-hosts.
func (c *Config) HTTPNames() []string { return splitHosts(c.HTTPHosts) }

func splitHosts(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }

func checkHosts(list string) error {
	for _, host := range splitHosts(list) {
		if err := checkHost(host); err != nil {
			return err
		}
	}
	return nil
}
