// Command node is Shoal's one binary. To install it, use cmd/shoal, since node is Node.js.
package main

import "github.com/shoal/shoal/app"

func main() { app.Main() }
