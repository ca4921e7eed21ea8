// Command node is Shoal's one binary. Install it as shoal.
package main

import "github.com/shoal/shoal/app"

func main() { app.Main() }
