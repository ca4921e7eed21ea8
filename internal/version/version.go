// Package version says what this build is.
package version

const (
	// Shoal is Shoal's own version.
	Shoal = "0.1.0"
	// Redis is the version whose behaviour Shoal follows, and reports to clients.
	Redis = "8.8.0"
)
