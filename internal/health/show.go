package health

import (
	"fmt"

	"github.com/shoal/shoal/internal/terminal"
)

// Show adds findings to a page.
func Show(page *terminal.Page, findings []Finding) {
	styles := map[Severity]terminal.Style{Critical: terminal.Red, Warning: terminal.Yellow, Notice: terminal.Faint}
	for _, finding := range findings {
		page.Item(styles[finding.Severity], fmt.Sprintf("%-9s", terminal.Clean(string(finding.Severity))), finding.Text)
	}
}
